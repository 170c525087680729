/* Each table's territory rules: those in the config, and those that its foreign keys imply. */
#include "config/planner.h"
#include "model/shape.h"

static TablePlan *plan_of(const Planner *planner, const Table *table)
{
    return &planner->tables[table->position];
}

static bool has_rules(const Planner *planner, const Table *table)
{
    return json_array_size(plan_of(planner, table)->territory) > 0;
}

static void add_rule(const Planner *planner, const Table *table, json_t *rule)
{
    json_array_append_new(plan_of(planner, table)->territory, rule);
}

static bool uses_column(const ForeignKey *reference, const char *name)
{
    return columns_find(&reference->columns, table_find_column(reference->child, name)) >= 0;
}

/* Splits "Table.Column" at whichever dot makes both exist. */
static bool split_name(const Planner *planner, const char *text, Table **table, const char **rest)
{
    for (const char *dot = strchr(text, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        g_autofree char *name = g_strndup(text, (size_t)(dot - text));
        *table = schema_find(planner->catalog, name);
        *rest = dot + 1;
        if (*table != NULL) {
            return true;
        }
    }
    return false;
}

/* The one foreign key of `child` to `parent` through `column`; either may be NULL for any. */
static const ForeignKey *only_reference(const Planner *planner, const json_t *node,
                                        const Table *child, const Table *parent, const char *column,
                                        const char *how_to_choose)
{
    const ForeignKey *found = NULL;
    int count = 0;
    g_autoptr(GString) choices = g_string_new("name the column:");
    FOR_EACH (ForeignKey, reference, child->references) {
        if ((parent == NULL || reference->parent == parent) &&
            (column == NULL || uses_column(reference, column))) {
            found = reference;
            g_string_append_printf(choices, "%s \"%s: %s\"", count++ > 0 ? " or" : "",
                                   how_to_choose, child->columns[reference->columns.at[0]].name);
        }
    }
    const char *target = parent != NULL ? parent->name : column;
    if (count == 0) {
        config_fail(planner->fault, planner->config, node, NULL,
                    "table \"%s\" has no foreign key that fits \"%s\"", child->name, target);
    } else if (count > 1) {
        config_fail(planner->fault, planner->config, node, choices->str,
                    "table \"%s\" has %d foreign keys that fit \"%s\"", child->name, count, target);
    } else if (!reference_is_synced(found) ||
               (found->parent->direction == DIRECTION_UP && child->direction != DIRECTION_UP)) {
        config_fail(planner->fault, planner->config, node, NULL,
                    "the foreign key from \"%s\" to \"%s\" does not reach clients", child->name,
                    found->parent->name);
    }
    return fault_ok(planner->fault) ? found : NULL;
}

static void read_through(const Planner *planner, const Table *table, const json_t *rule)
{
    const json_t *node = config_get(rule, "through"), *via = config_get(rule, "via");
    Table *link = NULL;
    const char *name = NULL;
    if (!split_name(planner, config_text(node), &link, &name)) {
        g_auto(GStrv) parts = g_strsplit(config_text(node), ".", 2);
        if (parts[1] != NULL) {
            planner_table(planner, node, parts[0]);
        }
        config_fail(planner->fault, planner->config, node, NULL, "\"through\" takes TABLE.COLUMN");
        return;
    }
    if (link->direction == DIRECTION_UP) {
        config_fail(planner->fault, planner->config, node, NULL,
                    "link table \"%s\" cannot have \"direction: up\"", link->name);
    }
    int column = planner_synced_column(planner, link, node, name);
    const ForeignKey *reference =
        only_reference(planner, node, link, table, via != NULL ? config_text(via) : NULL, "via");
    if (reference != NULL && column >= 0) {
        add_rule(planner, table,
                 json_pack("{so ss}", "through", shape_of_reference(reference), "column",
                           link->columns[column].name));
    }
}

static void read_territory(const Planner *planner, const Table *table, const json_t *rule)
{
    const json_t *named = config_text(rule)[0] != '\0' ? rule : config_get(rule, "column");
    int column =
        named != NULL ? planner_synced_column(planner, table, named, config_text(named)) : -1;
    if (column >= 0) {
        add_rule(planner, table, json_pack("{ss}", "column", table->columns[column].name));
    }
    const json_t *expression = config_get(rule, "expression");
    if (expression != NULL) {
        g_autofree char *problem =
            planner->db->driver->check_expression(planner->db, table, config_text(expression));
        if (problem != NULL) {
            config_fail(planner->fault, planner->config, expression,
                        "an expression may use only the synced columns of its own row",
                        "the territory expression of \"%s\" cannot be used: %s", table->name,
                        problem);
        }
        add_rule(planner, table, json_pack("{ss}", "expression", config_text(expression)));
    }
    if (config_get(rule, "through") != NULL) {
        read_through(planner, table, rule);
    }
}

/* A parent's name, one of the table's own columns, or either table's name and that column. */
static void read_follows(const Planner *planner, const Table *table, const json_t *node)
{
    const char *text = config_text(node), *column = NULL;
    Table *parent = schema_find(planner->catalog, text);
    bool is_column = table_find_column(table, text) >= 0;
    FOR_EACH (ForeignKey, reference, table->references) {
        is_column &= reference->parent != parent || uses_column(reference, text);
    }
    if (is_column) {
        parent = NULL;
        column = text;
    } else if (parent == NULL && split_name(planner, text, &parent, &column)) {
        parent = parent == table ? NULL : parent;
        planner_column(planner, table, node, column);
    } else {
        parent = planner_table(planner, node, text);
    }
    const ForeignKey *reference =
        fault_ok(planner->fault) ? only_reference(planner, node, table, parent, column, "follows")
                                 : NULL;
    if (reference != NULL) {
        add_rule(planner, table, json_pack("{so}", "follows", shape_of_reference(reference)));
    }
}

static void read_rules(const Planner *planner, const Table *table)
{
    TablePlan *plan = plan_of(planner, table);
    const json_t *territory = config_get(plan->settings, "territory");
    plan->everywhere = g_ascii_strcasecmp(config_text(territory), "all") == 0;
    g_autoptr(json_t) rules = config_items(plan->everywhere ? NULL : territory);
    FOR_EACH_JSON (rule, rules) {
        read_territory(planner, table, rule);
    }
    g_autoptr(json_t) parents = config_items(config_get(plan->settings, "follows"));
    FOR_EACH_JSON (parent, parents) {
        read_follows(planner, table, parent);
    }
    if (plan->everywhere && has_rules(planner, table)) {
        config_fail(planner->fault, planner->config, territory, "keep one of them",
                    "table \"%s\" has both \"territory: all\" and \"follows\"", table->name);
    }
}

/* Whether foreign keys lead from `table` to one with rules, avoiding those already `seen`. */
/* NOLINTNEXTLINE(misc-no-recursion): each table is entered once */
static bool leads_to_rules(const Planner *planner, const Table *table, bool *seen)
{
    if (seen[table->position] || !table->synced || plan_of(planner, table)->everywhere) {
        return false;
    }
    seen[table->position] = true;
    bool leads = has_rules(planner, table);
    FOR_EACH (ForeignKey, reference, table->references) {
        leads = leads || (reference_is_synced(reference) &&
                          leads_to_rules(planner, reference->parent, seen));
    }
    return leads;
}

static GPtrArray *routes_of(const Planner *planner, const Table *table)
{
    GPtrArray *routes = g_ptr_array_new();
    FOR_EACH (ForeignKey, reference, table->references) {
        g_autofree bool *seen = g_new0(bool, planner->catalog->tables->len);
        seen[table->position] = true;
        if (reference_is_synced(reference) && leads_to_rules(planner, reference->parent, seen)) {
            g_ptr_array_add(routes, reference);
        }
    }
    return routes;
}

static void suggest_routes(GString *lines, const Table *table, const GPtrArray *routes)
{
    g_string_append_printf(lines, "\n  %s:", table->name);
    for (guint i = 0; i < routes->len; i++) {
        const ForeignKey *route = g_ptr_array_index(routes, i);
        int rivals = 0;
        FOR_EACH (ForeignKey, other, routes) {
            rivals += other->parent == route->parent;
        }
        g_string_append_printf(lines, "\n    %sfollows: %s", i > 0 ? "# or " : "",
                               rivals > 1 ? table->columns[route->columns.at[0]].name
                                          : route->parent->name);
    }
    if (routes->len == 0) {
        g_string_append(lines, "\n    territory: all  # or skip: true");
    }
}

static void check_followed(const Planner *planner, const Table *table)
{
    const TablePlan *plan = plan_of(planner, table);
    FOR_EACH_JSON (rule, plan->territory) {
        const json_t *follows = json_object_get(rule, "follows");
        const Table *parent = schema_find(planner->catalog, json_get_text(follows, "parent"));
        bool only_itself = parent == table && json_array_size(plan->territory) == 1;
        if (follows != NULL && (!has_rules(planner, parent) || only_itself)) {
            config_fail(planner->fault, planner->config, config_get(plan->settings, "follows"),
                        "give that table a \"territory\"",
                        "table \"%s\" follows \"%s\", which has no territory", table->name,
                        parent->name);
        }
    }
}

static void follow_foreign_keys(Planner *planner, const char *others)
{
    g_autoptr(GString) names = g_string_new(""), lines = g_string_new("");
    g_autoptr(GPtrArray) followed = g_ptr_array_new();
    bool unrouted = false;
    FOR_EACH (Table, table, planner->catalog->tables) {
        if (!table->synced || has_rules(planner, table) || plan_of(planner, table)->everywhere) {
            continue;
        }
        g_autoptr(GPtrArray) routes = routes_of(planner, table);
        if (routes->len == 1) {
            g_ptr_array_add(followed, g_ptr_array_index(routes, 0));
        } else if (routes->len > 1 || (others[0] == '\0' && table->direction != DIRECTION_UP)) {
            g_string_append_printf(names, "%s\"%s\" has %s", names->len > 0 ? ", " : "",
                                   table->name, routes->len > 1 ? "several routes" : "no route");
            suggest_routes(lines, table, routes);
            unrouted |= routes->len == 0;
        } else if (g_ascii_strcasecmp(others, "skip") == 0) {
            table->synced = false;
        }
    }
    FOR_EACH (ForeignKey, route, followed) {
        add_rule(planner, route->child, json_pack("{so}", "follows", shape_of_reference(route)));
    }
    if (names->len > 0) {
        g_autofree char *hint = g_strdup_printf(
            "%sadd these lines under \"tables:\" in the config%s",
            unrouted ? "set \"others: all\" or \"others: skip\" for tables with no route, or " : "",
            lines->str);
        fault_misuse(planner->fault, hint, "cannot tell which territories some rows are in: %s",
                     names->str);
    }
}

void planner_route(Planner *planner)
{
    const char *others = config_text(config_get(planner->config, "others"));
    bool any_rules = false;
    FOR_EACH (Table, table, planner->catalog->tables) {
        if (table->synced && fault_ok(planner->fault)) {
            read_rules(planner, table);
            any_rules |= has_rules(planner, table);
        }
    }
    if (any_rules) {
        follow_foreign_keys(planner, others);
    }
    FOR_EACH (Table, table, planner->catalog->tables) {
        if (!any_rules && g_ascii_strcasecmp(others, "skip") == 0) {
            table->synced &= plan_of(planner, table)->settings != NULL;
        }
        check_followed(planner, table);
    }
}
