/* A middle tier's queue of its clients' edits to rows that have since left it. It cannot apply
 * them, so they go up with its next batch, parked.
 *
 * Its server authorises them by an old ticket of the middle tier's, which it keeps for as long as
 * every request asks it to. */
#pragma once

#include "apply/keys.h"
#include "wire/segment.h"

/* Queues the changes in `sent`, a store of changes as an applier on `keys` was given them, by a
 * client at `level`. Calls `queued` with each as it will go up. */
void relay_add(Node *node, KeyMap *keys, Store *sent, int64_t level,
               void (*queued)(void *context, Change *change), void *context);

/* Empties the queue into `take`, translating through `keys` unless that is NULL. Returns the
 * ticket that the changes were made under, for the caller to own, or NULL if there were none. */
json_t *relay_drain(Node *node, KeyMap *keys, void (*take)(void *context, Change *change),
                    void *context);

/* The serial of the oldest ticket that an edit still to go up may need, or 0. */
int64_t relay_oldest_ticket(Node *node);
