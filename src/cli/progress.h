/* A progress bar on standard error, drawn only on a terminal and only once work proves long. */
#ifndef SYNCLINE_CLI_PROGRESS_H
#define SYNCLINE_CLI_PROGRESS_H

#include "syncline.h"

typedef struct {
    int64_t next_draw_us;
    bool drawn;
} CliProgress;

/* `progress` must last as long as the handle makes calls. */
void cli_progress_start(CliProgress *progress, Syncline *syncline);

/* Wipes the bar, so that the next line starts clean. */
void cli_progress_finish(CliProgress *progress);

#endif
