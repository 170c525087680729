/* One seed from start to finish: set up, let things happen, settle, and check. */
#pragma once

#include "world.h"

/* Returns only if every promise held. */
void story_run(const Plan *plan, Outcome *outcome);
