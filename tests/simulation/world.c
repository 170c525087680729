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

Site *world_pick_site(World *world, Random *random)
{
    Site *site = &world->sites[random_below(random, world->site_count)];
    while (site->db == NULL) {
        site = site->server;
    }
    return site;
}

void world_expect_ok(const World *world, const Site *site, const Syncline *syncline,
                     SynclineStatus status)
{
    if (status != SYNCLINE_OK) {
        world_fail(world, "call", "%s: %s", site->name, syncline_message(syncline));
    }
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

void site_connect(const World *world, Site *site)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    g_autofree char *setup = g_strdup_printf(
        "PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; PRAGMA journal_mode = %s",
        site->wal ? "WAL" : "DELETE");
    if (sqlite3_open_v2(site->path, &site->db, flags, world->disk.real->zName) != SQLITE_OK ||
        sqlite3_exec(site->db, setup, NULL, NULL, NULL) != SQLITE_OK) {
        world_fail(world, "application", "%s: %s", site->name, sqlite3_errmsg(site->db));
    }
    site->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize_statement);
}

void site_close(Site *site)
{
    if (site->statements != NULL) {
        g_hash_table_unref(site->statements);
    }
    sqlite3_close(site->db);
    g_bytes_unref(site->old_request);
    g_bytes_unref(site->old_reply);
    g_free(site->path);
}

sqlite3_stmt *site_query(const World *world, Site *site, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(site->statements, sql);
    if (statement != NULL) {
        return statement;
    }
    if (sqlite3_prepare_v2(site->db, sql, -1, &statement, NULL) != SQLITE_OK) {
        world_fail(world, "application", "%s: %s: %s", site->name, sqlite3_errmsg(site->db), sql);
    }
    g_hash_table_insert(site->statements, g_strdup(sql), statement);
    return statement;
}

bool site_next_row(const World *world, const Site *site, sqlite3_stmt *statement)
{
    if (sqlite3_step(statement) == SQLITE_ROW) {
        return true;
    }
    if (sqlite3_reset(statement) != SQLITE_OK) {
        world_fail(world, "application", "%s: %s: %s", site->name, sqlite3_errmsg(site->db),
                   sqlite3_sql(statement));
    }
    return false;
}

static void collect_conflict(void *conflicts, const char *json)
{
    json_array_append_new(conflicts, json_loads(json, 0, NULL));
}

json_t *site_conflicts(const World *world, const Site *site)
{
    json_t *conflicts = json_array();
    g_autoptr(Syncline) syncline = syncline_new(site->path);
    world_expect_ok(world, site, syncline,
                    syncline_conflicts(syncline, collect_conflict, conflicts));
    return conflicts;
}
