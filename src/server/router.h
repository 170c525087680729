/* Sorting one level's changes into the runs of their territories, and moving the followers of
 * rows whose territories changed. */
#pragma once

#include "model/change.h"
#include "node/node.h"

typedef struct Router Router;

Router *router_new(Node *node);

/* Takes a net change to a table with territories, or to a link table. */
void router_add(Router *router, const Change *change);

/* Moves every row from where the rules of `before` put it to where the node's own do. */
void router_compare_rules(Router *router, const Schema *before);

/* Writes the runs, counting their segments, and frees the router. */
void router_finish(Router *router, int64_t *segments);

/* The change as clients get it: keys, and only the values that they lack. The caller frees it. */
Change *router_delta(const Change *change);
