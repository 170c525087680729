/* What users' own triggers may do while Syncline writes.
 *
 * A connection can switch off a database's triggers while its TEMP triggers go on firing. So
 * where a trigger must behave differently, an edited TEMP copy stands in for it, and other
 * connections notice nothing. */
#include "db/sqlite/internal.h"

static void enable(Sqlite *db, int option, bool on)
{
    sqlite3_db_config(db->connection, option, (int)on, NULL);
}

static bool is_synced(const Sqlite *db, const Token *name)
{
    g_autofree char *spelled = token_name(name);
    const Table *table = schema_find(db->schema, spelled);
    return table != NULL && table->synced;
}

/* ROLLBACK would undo the whole batch, and FAIL would leave half a row's effects. */
static bool ends_too_much(const Token *token)
{
    return (token_is(token, "ROLLBACK") || token_is(token, "FAIL")) &&
           (token_is(token - 1, "OR") ||
            (token_is(token - 1, "(") && token_is(token - 2, "RAISE")));
}

/* Returns the statement that makes the stand-in, and sets `edited` if it differs. */
static char *copy_trigger(const Sqlite *db, const char *sql, bool *edited)
{
    g_autofree Token *tokens = sql_tokens(sql);
    GString *copy = g_string_new("CREATE TEMP");
    const char *copied = tokens[0].end;
    bool mirror = db->writer == WRITER_MIRROR;
    for (const Token *token = tokens + 2; token->kind != TOKEN_END; token++) {
        const Token *last = token;
        const char *replacement = NULL;
        if (mirror && token_is(token, "RAISE") && token_is(token + 1, "(")) {
            replacement = "NULL";
            last = token_find(token, ")", token->depth);
        } else if (mirror && token_is(token, "DELETE") && token_is(token + 1, "FROM") &&
                   is_synced(db, token + 2)) {
            /* The authorizer can drop an insert or an assignment, but not a delete. */
            replacement = "SELECT 0";
            last = token_find(token, ";", token->depth) - 1;
        } else if (ends_too_much(token)) {
            replacement = "ABORT";
        }
        if (replacement != NULL && last->kind != TOKEN_END) {
            g_string_append_len(copy, copied, token->start - copied);
            g_string_append(copy, replacement);
            copied = last->end;
            token = last;
            *edited = true;
        }
    }
    return g_string_free(g_string_append(copy, copied), FALSE);
}

static int protect_synced_data(void *context, int action, const char *name, const char *column,
                               const char *database, const char *trigger)
{
    const Sqlite *db = context;
    (void)database;
    if (trigger == NULL || (action != SQLITE_INSERT && action != SQLITE_UPDATE)) {
        return SQLITE_OK;
    }
    const Table *table = g_hash_table_lookup(db->schema->by_name, name);
    if (table == NULL || !table->synced) {
        return SQLITE_OK;
    }
    int position = action == SQLITE_UPDATE ? table_find_column(table, column) : -1;
    return position >= 0 && !table->columns[position].synced ? SQLITE_OK : SQLITE_IGNORE;
}

static void drop_stand_ins(Sqlite *db)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    DbCursor *triggers = db_query(
        &db->base, "SELECT name FROM temp.sqlite_schema WHERE type = 'trigger'", DB_NO_PARAMETERS);
    while (db_next(triggers)) {
        g_ptr_array_add(names, value_to_string(triggers->row));
    }
    db_release(triggers);
    FOR_EACH (char, name, names) {
        sqlite_execf(db, "DROP TRIGGER temp.\"%w\"", name);
    }
}

void sqlite_reset_writer(Sqlite *db)
{
    if (db->schema == NULL) {
        return;
    }
    if (db->shadowing) {
        drop_stand_ins(db);
    }
    if (db->deferring) {
        /* This also forgets the violations counted so far. Syncline checks references itself. */
        sqlite_exec(db, "PRAGMA defer_foreign_keys = OFF");
    }
    sqlite3_set_authorizer(db->connection, NULL, NULL);
    enable(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, true);
    enable(db, SQLITE_DBCONFIG_ENABLE_FKEY, false);
    db->shadowing = db->cascading = db->deferring = false;
    db->writer = WRITER_APPLICATION;
    db->schema = NULL;
}

/* Returns whether stand-ins were needed. */
static bool make_stand_ins(Sqlite *db, bool capture)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
    bool needed = db->writer != WRITER_APPLICATION || !capture;
    DbCursor *triggers = db_query(
        &db->base, "SELECT name GLOB 'syncline_*', sql FROM sqlite_schema WHERE type = 'trigger'",
        DB_NO_PARAMETERS);
    while (db_next(triggers)) {
        if (triggers->row[0].integer != 0 ? capture : db->writer != WRITER_BARE) {
            g_autofree char *sql =
                g_strndup((const char *)triggers->row[1].bytes, triggers->row[1].size);
            g_ptr_array_add(copies, copy_trigger(db, sql, &needed));
        }
    }
    db_release(triggers);
    for (guint i = 0; needed && i < copies->len; i++) {
        sqlite_exec(db, g_ptr_array_index(copies, i));
    }
    return needed;
}

void sqlite_set_writer(Db *base, const Schema *schema, Writer writer, bool capture)
{
    Sqlite *db = sqlite_of(base);
    sqlite_reset_writer(db);
    db->schema = schema;
    db->writer = writer;
    db->shadowing = db->has_user_triggers && make_stand_ins(db, capture);
    enable(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, capture && !db->shadowing);
    if (db->has_user_triggers && writer == WRITER_MIRROR) {
        sqlite3_set_authorizer(db->connection, protect_synced_data, db);
    }
    if (db->has_user_triggers && writer == WRITER_APPLICATION && !db->has_broken_references) {
        sqlite_exec(db, "PRAGMA defer_foreign_keys = ON");
        db->deferring = true;
    }
}

/* A trigger that deletes a row counts on its foreign keys' cascades. */
void sqlite_set_cascading(Sqlite *db, const Table *table)
{
    bool cascading = db->deferring && !db->base.unordered && sqlite_table(table)->has_user_triggers;
    if (cascading != db->cascading) {
        enable(db, SQLITE_DBCONFIG_ENABLE_FKEY, cascading);
        db->cascading = cascading;
    }
}
