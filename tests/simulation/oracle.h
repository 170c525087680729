/* The promises, checked with plain SQL and the library's public reports. */
#pragma once

#include "world.h"

/* Holds whenever no transaction is open: no declared foreign key is broken. */
void oracle_check_no_orphans(World *world, Site *site);

/* Holds after a sync that nothing disturbed: `client` has exactly its server's rows for its
 * territories. */
void oracle_check_client(World *world, Site *client);

/* Holds once every database has settled: all that ledger.h and secrets.h promise, and no conflict
 * without a cause. */
void oracle_check_end(World *world);
