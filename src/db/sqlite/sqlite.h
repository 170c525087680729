/* The SQLite driver. */
#pragma once

#include "db/db.h"

void sqlite_tune_process(void);
Db *sqlite_open(const char *path, bool create, Fault *fault);
