#include "world.h"

#include <inttypes.h>
#include <unistd.h>

bool world_step(World *world, Random *parent, Random *step)
{
    *step = random_split(parent);
    const GArray *skipped = world->plan->skipped_steps;
    for (unsigned i = 0; i < skipped->len; i++) {
        if (g_array_index(skipped, uint64_t, i) == step->state) {
            return false;
        }
    }
    if (world->outcome->step_count < MAX_STEPS) {
        world->outcome->steps[world->outcome->step_count++] = step->state;
    }
    return true;
}

void world_trace(const World *world, const char *format, ...)
{
    if (!world->plan->verbose) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_print("%*s%s\n", (int)world->depth * 4, "", line);
}

void world_fail(const World *world, const char *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!world->plan->quiet) {
        g_print("seed %" PRIu64 " (%s) FAILED %s: %s\n", world->plan->seed,
                KIND_NAMES[world->plan->kind], check, message);
    }
    g_strlcpy(world->outcome->failed_check, check, CHECK_NAME_SIZE);
    _exit(1);
}

Node *world_pick_node(World *world, Random *random)
{
    Node *node = &world->nodes[random_below(random, world->node_count)];
    while (node->db == NULL) {
        node = node->server;
    }
    return node;
}

void world_expect_ok(const World *world, const Node *node, const Syncline *syncline,
                     SynclineStatus status)
{
    if (status != SYNCLINE_OK) {
        world_fail(world, "call", "%s: %s", node->name, syncline_message(syncline));
    }
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

void node_connect(const World *world, Node *node)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    g_autofree char *setup = g_strdup_printf(
        "PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; PRAGMA journal_mode = %s",
        node->wal ? "WAL" : "DELETE");
    if (sqlite3_open_v2(node->path, &node->db, flags, world->disk.real->zName) != SQLITE_OK ||
        sqlite3_exec(node->db, setup, NULL, NULL, NULL) != SQLITE_OK) {
        world_fail(world, "application", "%s: %s", node->name, sqlite3_errmsg(node->db));
    }
    node->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize_statement);
}

void node_close(Node *node)
{
    if (node->statements != NULL) {
        g_hash_table_unref(node->statements);
    }
    sqlite3_close(node->db);
    g_bytes_unref(node->old_request);
    g_bytes_unref(node->old_reply);
    g_free(node->path);
}

sqlite3_stmt *node_query(const World *world, Node *node, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(node->statements, sql);
    if (statement != NULL) {
        return statement;
    }
    if (sqlite3_prepare_v2(node->db, sql, -1, &statement, NULL) != SQLITE_OK) {
        world_fail(world, "application", "%s: %s: %s", node->name, sqlite3_errmsg(node->db), sql);
    }
    g_hash_table_insert(node->statements, g_strdup(sql), statement);
    return statement;
}

bool node_next_row(const World *world, const Node *node, sqlite3_stmt *statement)
{
    if (sqlite3_step(statement) == SQLITE_ROW) {
        return true;
    }
    if (sqlite3_reset(statement) != SQLITE_OK) {
        world_fail(world, "application", "%s: %s: %s", node->name, sqlite3_errmsg(node->db),
                   sqlite3_sql(statement));
    }
    return false;
}

static void collect_conflict(void *conflicts, const char *json)
{
    json_array_append_new(conflicts, json_loads(json, 0, NULL));
}

json_t *node_conflicts(const World *world, const Node *node)
{
    json_t *conflicts = json_array();
    g_autoptr(Syncline) syncline = syncline_new(node->path);
    world_expect_ok(world, node, syncline,
                    syncline_conflicts(syncline, collect_conflict, conflicts));
    return conflicts;
}
