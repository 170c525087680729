/* The application: commits random transactions and enters them in the ledger. */
#pragma once

#include "world.h"

/* Creates the head office's tables and their first rows. */
void application_install(World *world, Random *random);

/* Runs one transaction on `site`, or on the scenario's only writer. Being locked out fails the
 * run unless `may_be_locked`. */
void application_edit(World *world, Site *site, Random *random, bool may_be_locked);
