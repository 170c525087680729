/* SQLite calls that end the program on any failure. */
#ifndef SYNCLINE_BENCH_DATABASE_H
#define SYNCLINE_BENCH_DATABASE_H

#include <sqlite3.h>

_Noreturn void die(const char *what, const char *why);

void database_check(sqlite3 *db, int result);
void database_run(sqlite3 *db, const char *sql);

/* With synchronous=NORMAL, so that waiting for the disk does not hide the cost of capture. */
sqlite3 *database_open(const char *path);
void database_close(sqlite3 *db);

#endif
