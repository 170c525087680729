/* Working out a shape from a config and a database's tables. */
#pragma once

#include "config/config.h"
#include "db/db.h"

/* Returns the shape, without the engine's parts, or NULL with a misuse fault. `catalog` is
 * unbound and is used up. `previous` is the shape in force, or NULL. */
json_t *plan_shape(Db *db, Schema *catalog, const json_t *config, const json_t *previous);
