/* Which client wrote which values, so that one whose edit loses later can be told. It is kept
 * only where that can happen: on a middle tier, and for tables where clients can win. Inserts
 * into tables with territories are always kept, since their authors may go on editing them. */
#pragma once

#include "node/conflicts.h"

/* Takes a change as it took effect, before its level is published. */
void authors_record(Node *node, const char *client, const Change *effect);

/* Whether the client inserted this very row above `level`. */
bool authors_inserted(Node *node, const char *client, const Table *table, const Value *row,
                      int64_t level);

/* The last client to write the row, for the caller to free, or NULL. */
char *authors_latest(Node *node, const Table *table, const Value *row);

/* Logs, for each client that wrote some of what `conflict` lost above `level`, its own part. The
 * row is the one whose key is `conflict->sent_key`. */
void authors_notify(Node *node, const Conflict *conflict, int64_t level);
