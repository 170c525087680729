/* The SQLite driver. */
#pragma once

#include "db/db.h"

Db *sqlite_open(const char *path, bool create, Fault *fault);
