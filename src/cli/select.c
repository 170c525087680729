#include "cli/select.h"

#include <string.h>

#include "cli/help.h"
#include "cli/output.h"
#include "cli/text.h"

/* The common flags may come before a command's name, or between its words. */
static char **skip_common_flags(char **words)
{
    while (*words != NULL && cli_is_common_flag(*words))
        words++;
    return words;
}

static void remove_word(char **word)
{
    for (; *word != NULL; word++)
        word[0] = word[1];
}

static bool asks_for_help(char **words)
{
    const char *const *all = (const char *const *)words;
    return g_strv_contains(all, "--help") || g_strv_contains(all, "-h");
}

/* Returns the words that may follow `group`, or start a command if it is NULL. */
static GStrv next_words(const char *group)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const CliCommand *command = cli_commands; command->name != NULL; command++) {
        g_auto(GStrv) name = g_strsplit(command->name, " ", 2);
        if (group == NULL)
            g_strv_builder_add(builder, name[0]);
        else if (cli_command_in_group(command, group))
            g_strv_builder_add(builder, name[1]);
    }
    if (group == NULL)
        g_strv_builder_add_many(builder, "help", "--help", "--version", NULL);
    return g_strv_builder_end(builder);
}

static void refuse_word(const char *group, const char *word)
{
    g_autofree char *prefix = group != NULL ? g_strconcat(group, " ", NULL) : g_strdup("");
    g_auto(GStrv) known = next_words(group);
    const char *nearest = cli_text_nearest(word, known);
    cli_error("unknown command \"%s%s\"", prefix, cli_text_without_secret(word));
    if (nearest != NULL)
        cli_hint("did you mean \"syncline %s%s\"?", prefix, nearest);
    else
        cli_hint("\"syncline %s--help\" lists the commands", prefix);
}

static const CliCommand *find_default(const char *group)
{
    for (const CliCommand *command = cli_commands; command->name != NULL; command++) {
        if (command->group_default && cli_command_in_group(command, group))
            return command;
    }
    return NULL;
}

/* Help that was asked for is a result. Otherwise it explains a misuse. */
static SynclineStatus show_overview(const char *group, char **words)
{
    bool asked = asks_for_help(words);
    cli_help_overview(asked ? stdout : stderr, group);
    return asked ? SYNCLINE_OK : SYNCLINE_MISUSE;
}

static const CliCommand *select_in_group(const char *group, char **words, SynclineStatus *status)
{
    char **word = skip_common_flags(words);
    if (*word == NULL) {
        *status = show_overview(group, words);
        return NULL;
    }
    g_autofree char *name = g_strconcat(group, " ", *word, NULL);
    const CliCommand *command = cli_command_find(name);
    if (command != NULL) {
        remove_word(word);
        return command;
    }
    /* A lone word is the default command's database. With more, a near miss is a typo. */
    g_auto(GStrv) known = next_words(group);
    bool mistyped = *skip_common_flags(word + 1) != NULL && cli_text_nearest(*word, known) != NULL;
    command = mistyped ? NULL : find_default(group);
    if (command == NULL)
        refuse_word(group, *word);
    return command;
}

const CliCommand *cli_select_command(char **words, SynclineStatus *status)
{
    *status = SYNCLINE_MISUSE;
    if (g_strcmp0(words[0], "help") == 0)
        words[0] = "--help";
    char **word = skip_common_flags(words);
    const char *first = *word;
    if (first == NULL) {
        *status = show_overview(NULL, words);
        return NULL;
    }
    if (strcmp(first, "--version") == 0) {
        cli_print(stdout, "syncline %s", syncline_version());
        *status = SYNCLINE_OK;
        return NULL;
    }
    remove_word(word);
    g_auto(GStrv) in_group = next_words(first);
    if (in_group[0] != NULL)
        return select_in_group(first, words, status);
    const CliCommand *command = cli_command_find(first);
    if (command == NULL)
        refuse_word(NULL, first);
    return command;
}
