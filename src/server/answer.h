/* The server's side of an exchange. docs/architecture.md lists the requests. */
#pragma once

#include "node/node.h"

/* Answers one request in transactions of its own. The reply ends only after they have committed;
 * after a fault it ends in an ERROR frame instead. `node` is NULL if it could not be opened. */
void answer(Node *node, Fault *fault, FILE *request, FILE *reply);
