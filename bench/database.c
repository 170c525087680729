#include "database.h"

#include <stdio.h>
#include <stdlib.h>

void die(const char *what, const char *why)
{
    fprintf(stderr, "peer: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

void database_check(sqlite3 *db, int result)
{
    if (result != SQLITE_OK && result != SQLITE_DONE)
        die(sqlite3_errstr(result), sqlite3_errmsg(db));
}

void database_run(sqlite3 *db, const char *sql)
{
    database_check(db, sqlite3_exec(db, sql, NULL, NULL, NULL));
}

sqlite3 *database_open(const char *path)
{
    sqlite3 *db = NULL;
    int result = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    database_check(db, result);
    database_run(db, "PRAGMA synchronous = NORMAL");
    return db;
}

void database_close(sqlite3 *db)
{
    database_check(db, sqlite3_close(db));
}
