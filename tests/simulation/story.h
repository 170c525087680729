/* One seed from start to finish: set up, let things happen, settle, and check. */
#ifndef SIMULATION_STORY_H
#define SIMULATION_STORY_H

#include "world.h"

/* Returns only if every promise held. */
void story_run(const Plan *plan, Outcome *outcome);

#endif
