/* Runs each seed in a process and a folder of its own, so that a crash or a hang is only a failed
 * seed, and shrinks a failing one. */
#pragma once

#include "world.h"

/* Returns whether every promise held. With `keep`, prints the folder and leaves it in place. */
bool runner_run(const Plan *plan, bool keep, Outcome *outcome);

/* Adds to the plan's skipped steps until no more can go without curing its failure, `failure`. */
void runner_shrink(Plan *plan, const Outcome *failure);
