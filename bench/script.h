/* One of crm.py's scripts, split into statement shapes and their values, so that it can be
 * played as an application would: through prepared statements. */
#ifndef SYNCLINE_BENCH_SCRIPT_H
#define SYNCLINE_BENCH_SCRIPT_H

#include <sqlite3.h>

typedef struct Script Script;

Script *script_read(const char *path);
void script_free(Script *script);

const char *script_text(const Script *script);
void script_play(const Script *script, sqlite3 *db);

#endif
