/* Which rows are in some territories: the atlas's question, asked the other way round. */
#pragma once

#include "model/territories.h"
#include "node/node.h"

/* Returns a store of the rows' keys, as packed changes by row name. Given the right indexes, it
 * reads no other rows. */
Store *members_collect(Node *node, const Territories *territories);

/* The indexes that this and realignment need but lack, as [{"message", "sql"}]. */
json_t *members_missing_indexes(Node *node, bool foreign_keys_only);
