/* Writes that keep a database's unsynced rows attached to their synced parents. */
#pragma once

#include "node/node.h"

typedef enum {
    FOLLOW_NOTHING,
    /* As the foreign keys say. One with no action refuses the write while it has children. */
    FOLLOW_DECLARED,
    /* For a server's word, which cannot be refused: children keep their parent through any key
     * change. The rows of `direction: up` tables count as unsynced. */
    FOLLOW_SERVER,
} Following;

bool local_rows_use(const ForeignKey *reference, Following following);

WriteResult local_rows_update(Node *node, const Table *table, const Value *key, const Value *values,
                              Following following);
WriteResult local_rows_delete(Node *node, const Table *table, const Value *key,
                              Following following);

/* Gives the unique columns that `values` would change temporary values, out of every other
 * row's way. Returns those values with the row's key, for the caller to free, or NULL. */
Value *local_rows_step_aside(Node *node, const Table *table, const Value *current,
                             const Value *values, Following following, int64_t serial);

/* Points the unsynced children of `from` at `to`, whether or not either row exists. */
void local_rows_repoint(Node *node, const Table *table, const Value *from, const Value *to);
