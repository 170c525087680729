/* A client's life: its first sync and every later one. These return a report, or NULL. */
#pragma once

#include "node/node.h"

/* `node` may be a database that is being created. */
json_t *client_clone(Node *node, const char *server, const SynclineClient *description);

/* `server` is a new address for it, or NULL. */
json_t *client_sync(Node *node, const char *server);
