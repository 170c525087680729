/* Works out which command was asked for. */
#ifndef SYNCLINE_CLI_SELECT_H
#define SYNCLINE_CLI_SELECT_H

#include "cli/commands.h"

/* Returns the command that the NULL-terminated `words` name, and removes its name from them.
 * Otherwise prints help, the version or the fault, sets `status` and returns NULL. */
const CliCommand *cli_select_command(char **words, SynclineStatus *status);

#endif
