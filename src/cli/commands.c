#include "cli/commands.h"

#include <string.h>

#define FIELD(member) offsetof(CliArguments, member)

const CliCommand cli_commands[] = {
    {
        .name = "init",
        .operands = "DB",
        .summary = "Prepare a server, or bring it up to date",
        .description =
            "Prepares an existing database to be cloned, and prints what it decided for each\n"
            "table. With no rules, every table syncs both ways to every client. The rules are\n"
            "stored in the database. Run it again after changing the schema or the rules. On a\n"
            "client, it makes a middle tier that serves clients of its own.",
        .example = "hq.db --config syncline.yaml",
        .options =
            {
                {"config", FIELD(config), "Replace the stored rules with this YAML file's",
                 .value_name = "FILE"},
                {"dry-run", FIELD(dry_run), .summary = "Print the SQL and change nothing"},
            },
        .call = cli_init,
        .show = cli_init_show,
    },
    {
        .name = "clone",
        .operands = "SERVER DB",
        .summary = "Create a client and fill it from a server",
        .description =
            "Creates the synced tables in DB, fills them from SERVER and registers DB as its\n"
            "client. On a server with territory rules, a new client needs --territory or --all.",
        .example = "hq.db laptop.db --territory west",
        .options =
            {
                {"name", FIELD(name), "The client's name (default: DB's file name)",
                 .value_name = "NAME"},
                {"territory", FIELD(territories), "Hold this territory's rows; may be repeated",
                 .value_name = "T", .repeats = true, .excludes = "all"},
                {"all", FIELD(all), .summary = "Hold every row, whatever its territory"},
                {"read-only", FIELD(read_only), .summary = "Have the server refuse its edits"},
            },
        .call = cli_clone,
        .show = cli_clone_show,
    },
    {
        .name = "sync",
        .operands = "DB",
        .summary = "Send a client's edits and take in the server's",
        .description =
            "Sends the client's edits to its server and takes in the server's changes. An edit\n"
            "that loses or is refused goes to the conflict log, and the rest goes through. It\n"
            "is safe to interrupt and to run again.",
        .example = "laptop.db",
        .options =
            {
                {"server", FIELD(server), "The server's new address, which is remembered",
                 .value_name = "ADDRESS"},
            },
        .call = cli_sync,
        .show = cli_sync_show,
    },
    {
        .name = "status",
        .operands = "DB",
        .summary = "Show a database's role, level and pending edits",
        .description =
            "Shows the database's role and level, its pending rows and open conflicts and, on a\n"
            "server, its clients. It reads no other database.",
        .example = "laptop.db",
        .call = cli_status,
        .show = cli_status_show,
    },
    {
        .name = "conflicts list",
        .operands = "DB",
        .summary = "List the edits that lost or were refused",
        .description =
            "Lists the open conflicts, oldest first, with the values that lost beside those that\n"
            "the row has now. Long values are shortened; --json gives them whole. The word\n"
            "\"list\" may be left out.",
        .example = "laptop.db",
        .group_default = true,
        .call = cli_conflicts_list,
    },
    {
        .name = "conflicts retry",
        .operands = "DB [ID]...",
        .summary = "Make lost edits again",
        .description =
            "Makes the lost edits again, together, as new edits of this database, and closes\n"
            "their conflicts. If one of them still cannot be made, nothing changes.",
        .example = "laptop.db 3 4",
        .options = {{"all", FIELD(all), .summary = "Retry every open conflict"}},
        .call = cli_conflicts_retry,
        .show = cli_conflicts_retry_show,
    },
    {
        .name = "conflicts discard",
        .operands = "DB [ID]...",
        .summary = "Give up lost edits",
        .description = "Closes the conflicts in this database, and leaves its rows as they are.",
        .example = "laptop.db 3",
        .options = {{"all", FIELD(all), .summary = "Discard every open conflict"}},
        .call = cli_conflicts_discard,
        .show = cli_conflicts_discard_show,
    },
    {
        .name = "client add",
        .operands = "DB NAME",
        .summary = "Register a client and print its token",
        .description =
            "Registers a client on the server DB, and prints its token, alone, on standard\n"
            "output. \"syncline clone --name NAME\" then takes up the grant.",
        .example = "hq.db west-laptop --territory CA --territory OR",
        .options =
            {
                {"territory", FIELD(territories), "Grant this territory; may be repeated",
                 .value_name = "T", .repeats = true, .excludes = "all"},
                {"all", FIELD(all), .summary = "Grant every row, whatever its territory"},
                {"read-only", FIELD(read_only), .summary = "Refuse the client's edits"},
            },
        .call = cli_client_add,
        .show = cli_client_token_show,
    },
    {
        .name = "client set",
        .operands = "DB NAME",
        .summary = "Change what a client holds or may do",
        .description =
            "Changes a client's grant on the server DB. The territories given replace those it\n"
            "had. Its next sync sends its pending edits, then fetches and evicts the difference.",
        .example = "hq.db west-laptop --territory CA --territory WA",
        .options =
            {
                {"territory", FIELD(territories), "Grant this territory; may be repeated",
                 .value_name = "T", .repeats = true, .excludes = "all"},
                {"all", FIELD(all), .summary = "Grant every row, whatever its territory"},
                {"read-only", FIELD(read_only), "Refuse the client's edits",
                 .excludes = "writable"},
                {"writable", FIELD(writable), .summary = "Accept the client's edits again"},
            },
        .needs_option = true,
        .call = cli_client_set,
        .show = cli_client_set_show,
    },
    {
        .name = "client list",
        .operands = "DB",
        .summary = "List a server's clients",
        .description =
            "Lists the clients of the server DB: what each holds, and when it last synced.",
        .example = "hq.db",
        .call = cli_client_list,
        .show = cli_client_list_show,
    },
    {
        .name = "client revoke",
        .operands = "DB NAME",
        .summary = "Stop a client from syncing",
        .description =
            "Makes the server DB refuse the client from now on. The rows that the client already\n"
            "holds stay in its database.",
        .example = "hq.db west-laptop",
        .call = cli_client_revoke,
        .show = cli_client_revoke_show,
    },
    {
        .name = "client token",
        .operands = "DB NAME",
        .summary = "Issue a new token for a client",
        .description =
            "Prints a new token for the client, alone, on standard output. The old one stops\n"
            "working.",
        .example = "hq.db west-laptop",
        .call = cli_client_token,
        .show = cli_client_token_show,
    },
    {
        .name = "remove",
        .operands = "DB",
        .summary = "Take Syncline out of a database",
        .description =
            "Takes out every table and trigger that Syncline added. Your own rows stay. It\n"
            "refuses while unsent edits or open conflicts would go with it.",
        .example = "laptop.db",
        .options = {{"force", FIELD(force),
                     .summary = "Go ahead despite unsent edits or open conflicts"}},
        .call = cli_remove,
        .show = cli_remove_show,
    },
    {0},
};

const CliCommand *cli_command_find(const char *name)
{
    for (const CliCommand *command = cli_commands; command->name != NULL; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
    }
    return NULL;
}

bool cli_command_in_group(const CliCommand *command, const char *group)
{
    return g_str_has_prefix(command->name, group) && command->name[strlen(group)] == ' ';
}

bool cli_is_common_flag(const char *word)
{
    return g_strv_contains((const char *const[]){"--json", "--help", "-h", NULL}, word);
}
