/* itacaq: the record of each row whose territories changed. */
#pragma once

#include "model/territories.h"
#include "node/node.h"

void moves_record(Node *node, int64_t level, const Table *table, const Value *row,
                  const Territories *before, const Territories *after);

/* Whether the last move of a row with this key took it out of this database's territories. */
bool moves_has_left(Node *node, const Table *table, const Value *row);

/* Adds every territory that the row has left since `level`. */
void moves_add_left(Node *node, int64_t level, const Table *table, const Value *row,
                    Territories *territories);

/* Turns a row's present territories into those that it had at `level`. */
void moves_rewind(Node *node, int64_t level, const Table *table, const Value *row,
                  Territories *territories);
