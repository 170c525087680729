/* The tables that Syncline adds to a SQLite database. docs/architecture.md says what each holds. */
#include "db/sqlite/internal.h"

static const char *const common_tables[] = {
    "CREATE TABLE syncline_state (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ("CREATE TABLE syncline_log (seq INTEGER PRIMARY KEY, what INTEGER,\n"
     "  v0, v1, v2, v3, v4, v5, v6, v7, v8, v9, v10, v11)"),
    ("CREATE TABLE syncline_conflict (id INTEGER PRIMARY KEY, is_open INTEGER, client TEXT,\n"
     "  logged_at INTEGER, ref INTEGER, cause INTEGER, table_name TEXT, sent_key BLOB, kind TEXT,\n"
     "  operation INTEGER, flags INTEGER, blamed TEXT, reason TEXT, edit BLOB)"),
    "CREATE INDEX syncline_conflict_client ON syncline_conflict (client, id)",
    "CREATE INDEX syncline_conflict_cause ON syncline_conflict (cause) WHERE cause <> 0",
    "CREATE INDEX syncline_conflict_row ON syncline_conflict (table_name, sent_key)",
    NULL,
};

static const char *const client_tables[] = {
    "CREATE TABLE syncline_outbox (part INTEGER PRIMARY KEY, frame INTEGER, payload BLOB)",
    NULL,
};

static const char *const server_tables[] = {
    "CREATE TABLE itasynchlevel (client TEXT PRIMARY KEY, level INTEGER, synced_at TEXT)",
    ("CREATE TABLE itacaq (level INTEGER, table_name TEXT, record_key TEXT,\n"
     "  from_territory TEXT, to_territory TEXT)"),
    "CREATE INDEX syncline_itacaq_record ON itacaq (table_name, record_key, level)",
    "CREATE INDEX syncline_itacaq_level ON itacaq (level)",
    ("CREATE TABLE syncline_client (name TEXT PRIMARY KEY, instance TEXT, territories TEXT,\n"
     "  read_only INTEGER, revoked INTEGER, token_hash TEXT, last_batch INTEGER,\n"
     "  last_ticket INTEGER, confirmed_ticket INTEGER, delivered_conflict INTEGER)"),
    ("CREATE TABLE syncline_ticket (client TEXT, serial INTEGER, stamp TEXT, level INTEGER,\n"
     "  territories TEXT, batches INTEGER, PRIMARY KEY (client, serial))"),
    ("CREATE TABLE syncline_outcome (client TEXT, stamp TEXT, part INTEGER, level INTEGER,\n"
     "  conflicts INTEGER, batch INTEGER, frame INTEGER, payload BLOB,\n"
     "  PRIMARY KEY (client, stamp, part))"),
    "CREATE TABLE syncline_level (level INTEGER PRIMARY KEY, published_at INTEGER, upstream TEXT)",
    "CREATE TABLE syncline_relay (part INTEGER PRIMARY KEY, frame INTEGER, payload BLOB)",
    ("CREATE TABLE syncline_segment (level INTEGER, ordinal INTEGER, run TEXT, payload BLOB,\n"
     "  PRIMARY KEY (level, ordinal))"),
    "CREATE INDEX syncline_segment_run ON syncline_segment (run, level, ordinal)",
    "CREATE TABLE syncline_rekey (level INTEGER, table_id INTEGER, old_key BLOB, new_key BLOB)",
    "CREATE INDEX syncline_rekey_level ON syncline_rekey (level, new_key)",
    "CREATE INDEX syncline_rekey_key ON syncline_rekey (table_id, old_key, level)",
    "CREATE TABLE syncline_high_water (table_id INTEGER PRIMARY KEY, highest INTEGER)",
    ("CREATE TABLE syncline_author (table_id INTEGER, record_key BLOB, level INTEGER,\n"
     "  client TEXT, marks BLOB)"),
    "CREATE INDEX syncline_author_record ON syncline_author (table_id, record_key, level)",
    "CREATE INDEX syncline_author_level ON syncline_author (level)",
    NULL,
};

void sqlite_create_own_tables(Db *db, OwnTables which)
{
    static const char *const *const groups[] = {
        [TABLES_COMMON] = common_tables,
        [TABLES_CLIENT] = client_tables,
        [TABLES_SERVER] = server_tables,
    };
    for (const char *const *sql = groups[which]; *sql != NULL; sql++) {
        sqlite_exec(sqlite_of(db), *sql);
    }
}

void sqlite_remove_own_objects(Db *db)
{
    bool serves = db->driver->has_table(db, "syncline_client");
    g_autoptr(GPtrArray) drops = g_ptr_array_new_with_free_func(g_free);
    DbCursor *objects =
        db_query(db,
                 "SELECT printf('DROP %s IF EXISTS \"%w\"', type, name) FROM sqlite_schema"
                 " WHERE name GLOB 'syncline_*' OR (? AND name IN ('itacaq', 'itasynchlevel'))",
                 DB_PARAMETERS(value_integer(serves)));
    while (db_next(objects)) {
        g_ptr_array_add(drops, value_to_string(objects->row));
    }
    db_release(objects);
    FOR_EACH (char, drop, drops) {
        sqlite_exec(sqlite_of(db), drop);
    }
}
