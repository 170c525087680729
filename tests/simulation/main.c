/* The seeded simulation: real databases in one process, edited and synced at random over a bad
 * network and a failing disk, then checked against the promises by an independent oracle. */
#include "runner.h"

#include <inttypes.h>

enum {
    EXIT_USAGE = 2
};

typedef struct {
    gint64 seed;
    gint64 from;
    gint64 seeds;
    char *kind;
    char *without;
    gboolean verbose;
    gboolean shrink;
    gboolean keep;
} Options;

static int find_name(const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++) {
        if (g_str_equal(names[i], name)) {
            return i;
        }
    }
    g_printerr("simulation: \"%s\" is not one of:", name);
    for (int i = 0; i < count; i++) {
        g_printerr(" %s", names[i]);
    }
    g_printerr("\n");
    return -1;
}

static bool parse_options(Options *options, int argc, char **argv)
{
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT64, &options->seed, "Run only this seed", "N"},
        {"seeds", 0, 0, G_OPTION_ARG_INT64, &options->seeds, "Run this many seeds (100)", "N"},
        {"from", 0, 0, G_OPTION_ARG_INT64, &options->from, "Start at this seed (1)", "N"},
        {"kind", 0, 0, G_OPTION_ARG_STRING, &options->kind,
         "whole, territories or tiers (by default the seed decides)", "KIND"},
        {"without", 0, 0, G_OPTION_ARG_STRING, &options->without,
         "Leave out these kinds of edit and mishap", "FEATURE,..."},
        {"verbose", 0, 0, G_OPTION_ARG_NONE, &options->verbose, "Print every step", NULL},
        {"shrink", 0, 0, G_OPTION_ARG_NONE, &options->shrink,
         "Print only the steps that a failure needs", NULL},
        {"keep", 0, 0, G_OPTION_ARG_NONE, &options->keep, "Keep the databases", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new("- check Syncline's promises");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &error) || argc > 1) {
        g_printerr("simulation: %s\n", error != NULL ? error->message : "unexpected argument");
        return false;
    }
    if (options->seed >= 0) {
        options->from = options->seed;
        options->seeds = 1;
    }
    return true;
}

static bool parse_features(const char *without, unsigned *allowed)
{
    *allowed = ~0U;
    g_auto(GStrv) names = g_strsplit(without == NULL ? "" : without, ",", -1);
    for (char **name = names; *name != NULL; name++) {
        int feature = find_name(FEATURE_NAMES, FEATURE_COUNT, *name);
        if (feature < 0) {
            return false;
        }
        *allowed &= ~(1U << feature);
    }
    return true;
}

static bool run_seed(const Options *options, Plan plan, Outcome *outcome)
{
    g_autoptr(GArray) skipped = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    plan.skipped_steps = skipped;
    plan.verbose = options->verbose;
    if (runner_run(&plan, options->keep && !options->shrink, outcome)) {
        return true;
    }
    if (options->shrink) {
        runner_shrink(&plan, outcome);
        plan.verbose = true;
        runner_run(&plan, options->keep, outcome);
    }
    return false;
}

/* `kind` is KIND_COUNT to let each seed decide. */
static bool run_seeds(const Options *options, int kind, unsigned allowed_features)
{
    g_autofree Outcome *outcome = g_new(Outcome, 1);
    uint64_t edits = 0;
    uint64_t syncs = 0;
    uint64_t conflicts = 0;
    gint64 failed = 0;
    for (gint64 i = 0; i < options->seeds; i++) {
        Plan plan = {.seed = (uint64_t)(options->from + i), .allowed_features = allowed_features};
        plan.kind = kind == KIND_COUNT ? (Kind)(plan.seed % KIND_COUNT) : (Kind)kind;
        failed += !run_seed(options, plan, outcome);
        edits += outcome->edits;
        syncs += outcome->syncs;
        conflicts += outcome->conflicts;
    }
    g_print("%" PRIu64 " transactions, %" PRIu64 " syncs, %" PRIu64 " conflicts logged\n", edits,
            syncs, conflicts);
    if (failed > 0 && !options->shrink) {
        g_print("to see why a seed fails, add: --seed N --shrink\n");
    }
    g_print("seeds: %" G_GINT64_FORMAT " passed, %" G_GINT64_FORMAT " failed\n",
            options->seeds - failed, failed);
    return failed == 0;
}

int main(int argc, char **argv)
{
    Options options = {.seed = -1, .from = 1, .seeds = 100};
    unsigned allowed_features = 0;
    bool usable =
        parse_options(&options, argc, argv) && parse_features(options.without, &allowed_features);
    int kind = options.kind == NULL ? KIND_COUNT : find_name(KIND_NAMES, KIND_COUNT, options.kind);
    g_free(options.kind);
    g_free(options.without);
    if (!usable || kind < 0) {
        return EXIT_USAGE;
    }
    return run_seeds(&options, kind, allowed_features) ? 0 : 1;
}
