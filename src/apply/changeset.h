/* Changes in a store, named so that they sort in the order most likely to satisfy foreign keys:
 * deletes, children's tables first; then for each table, parents' first, updates and inserts. */
#pragma once

#include "model/change.h"
#include "scratch/store.h"

/* Replaces `name` with the change's, and returns it. */
Slice changeset_name(Buffer *name, const Change *change);

/* Sets `name` to that of the update or delete of the row with this key, if there is one. */
bool changeset_find(Store *changes, const Table *table, const Value *key, Buffer *name);

/* The change of that name, which the caller frees, or NULL. */
Change *changeset_get(Store *changes, const Schema *schema, Slice name);
