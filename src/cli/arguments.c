#include "cli/arguments.h"

#include <string.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/text.h"

/* GLib converts string options from the locale, which fails under LANG=C. It leaves file names
 * as they are, so every value is read as one. */
static GOptionArg option_type(const CliOption *option)
{
    if (option->value_name == NULL)
        return G_OPTION_ARG_NONE;
    return option->repeats ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_FILENAME;
}

static void add_entry(GOptionContext *context, GOptionEntry entry)
{
    const GOptionEntry entries[] = {entry, G_OPTION_ENTRY_NULL};
    g_option_context_add_main_entries(context, entries, NULL);
}

static const CliOption *find_option(const CliCommand *command, const char *name)
{
    for (const CliOption *option = command->options; option->name != NULL; option++) {
        if (strcmp(option->name, name) == 0)
            return option;
    }
    return NULL;
}

static bool is_given(const CliArguments *arguments, const CliOption *option)
{
    if (option->value_name == NULL)
        return G_STRUCT_MEMBER(gboolean, arguments, option->field);
    return G_STRUCT_MEMBER(void *, arguments, option->field) != NULL;
}

static bool refuse_unknown_option(const CliCommand *command, const char *typed)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "--json", "--help", NULL);
    for (const CliOption *option = command->options; option->name != NULL; option++) {
        g_autofree char *name = g_strconcat("--", option->name, NULL);
        g_strv_builder_add(builder, name);
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    const char *nearest = cli_text_nearest(typed, names);
    if (nearest == NULL)
        return cli_usage_error(command, "%s has no option %s", command->name, typed);
    return cli_usage_error(command, "%s has no option %s; did you mean %s?", command->name, typed,
                           nearest);
}

/* GLib does not say which option was unknown, and would read "--force=no" as --force. */
static bool check_option_names(const CliCommand *command, char **words)
{
    for (char **word = words; *word != NULL && strcmp(*word, "--") != 0; word++) {
        if (**word != '-' || strcmp(*word, "-") == 0)
            continue;
        g_autofree char *typed = g_strndup(*word, strcspn(*word, "="));
        const CliOption *option =
            g_str_has_prefix(typed, "--") ? find_option(command, typed + 2) : NULL;
        if (option == NULL && !cli_is_common_flag(typed))
            return refuse_unknown_option(command, typed);
        bool takes_value = option != NULL && option->value_name != NULL;
        bool has_value = strcmp(typed, *word) != 0;
        if (has_value && !takes_value)
            return cli_usage_error(command, "%s takes no value", typed);
        if (takes_value && !has_value && *++word == NULL)
            return cli_usage_error(command, "%s needs a value", typed);
    }
    return true;
}

static bool parse_options(CliArguments *arguments, const CliCommand *command, char **words,
                          char ***operands)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    for (const CliOption *option = command->options; option->name != NULL; option++) {
        add_entry(context, (GOptionEntry){.long_name = option->name,
                                          .arg = option_type(option),
                                          .arg_data = G_STRUCT_MEMBER_P(arguments, option->field)});
    }
    add_entry(context, (GOptionEntry){.long_name = "json", .arg_data = &arguments->json});
    add_entry(context,
              (GOptionEntry){.long_name = "help", .short_name = 'h', .arg_data = &arguments->help});
    add_entry(context, (GOptionEntry){.long_name = G_OPTION_REMAINING,
                                      .arg = G_OPTION_ARG_FILENAME_ARRAY,
                                      .arg_data = operands});

    int count = (int)g_strv_length(words) + 1;
    g_autofree char **argv = g_new0(char *, count + 1);
    argv[0] = "syncline";
    memcpy(argv + 1, words, (size_t)(count - 1) * sizeof *words);
    g_autoptr(GError) error = NULL;
    return g_option_context_parse(context, &count, &argv, &error) ||
           cli_usage_error(command, "%s", error->message);
}

static bool check_options(const CliArguments *arguments, const CliCommand *command)
{
    bool any_given = false;
    for (const CliOption *option = command->options; option->name != NULL; option++) {
        if (!is_given(arguments, option))
            continue;
        any_given = true;
        const CliOption *rival =
            option->excludes != NULL ? find_option(command, option->excludes) : NULL;
        if (rival != NULL && is_given(arguments, rival))
            return cli_usage_error(command, "--%s and --%s cannot be used together", option->name,
                                   rival->name);
    }
    if (command->needs_option && !any_given)
        return cli_usage_error(command, "%s needs an option that says what to change",
                               command->name);
    return true;
}

static bool take_ids(CliArguments *arguments, const CliCommand *command, char **words)
{
    if ((*words != NULL) == (arguments->all != FALSE))
        return cli_usage_error(command, "%s needs either conflict IDs or --all", command->name);
    arguments->ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (; *words != NULL; words++) {
        gint64 id = 0;
        if (!g_ascii_string_to_signed(*words, 10, 0, G_MAXINT64, &id, NULL))
            return cli_usage_error(command, "\"%s\" is not a conflict ID",
                                   cli_text_without_secret(*words));
        g_array_append_val(arguments->ids, id);
    }
    return true;
}

static char **operand_field(CliArguments *arguments, const char *operand)
{
    if (strcmp(operand, "DB") == 0)
        return &arguments->database;
    return strcmp(operand, "SERVER") == 0 ? &arguments->server : &arguments->name;
}

static bool take_operands(CliArguments *arguments, const CliCommand *command, char **words)
{
    g_auto(GStrv) operands = g_strsplit(command->operands, " ", -1);
    for (char **operand = operands; *operand != NULL; operand++, words++) {
        if (strcmp(*operand, "[ID]...") == 0)
            return take_ids(arguments, command, words);
        if (*words == NULL)
            return cli_usage_error(command, "%s needs %s", command->name, *operand);
        if (**words == '\0')
            return cli_usage_error(command, "%s cannot be empty", *operand);
        *operand_field(arguments, *operand) = g_strdup(*words);
    }
    if (*words != NULL)
        return cli_usage_error(command, "unexpected argument \"%s\"",
                               cli_text_without_secret(*words));
    return true;
}

bool cli_arguments_parse(CliArguments *arguments, const CliCommand *command, char **words)
{
    g_auto(GStrv) operands = NULL;
    if (!check_option_names(command, words) || !parse_options(arguments, command, words, &operands))
        return false;
    if (arguments->help)
        return true;
    char *none[] = {NULL};
    return take_operands(arguments, command, operands != NULL ? operands : none) &&
           check_options(arguments, command);
}

void cli_arguments_clear(CliArguments *arguments)
{
    g_free(arguments->database);
    g_free(arguments->server);
    g_free(arguments->name);
    g_free(arguments->config);
    g_strfreev(arguments->territories);
    if (arguments->ids != NULL)
        g_array_unref(arguments->ids);
}

SynclineClient cli_arguments_client(const CliArguments *arguments)
{
    return (SynclineClient){
        .name = arguments->name,
        .territories = (const char *const *)arguments->territories,
        .all = arguments->all,
        .read_only = arguments->read_only,
    };
}
