#include "application.h"

#include "ledger.h"
#include "secrets.h"
#include "statements.h"

typedef struct {
    World *world;
    Site *site;
    bool may_be_locked;
    Rows *before;
    Rows *now;
    GString *script; /* what has run, for the trace */
} Transaction;

/* Returns false if a constraint or a tolerated lock stopped `sql`. */
static bool execute(const Transaction *transaction, const char *sql)
{
    const Site *site = transaction->site;
    int status = sqlite3_exec(site->db, sql, NULL, NULL, NULL);
    if (status == SQLITE_OK) {
        return true;
    }
    if (status == SQLITE_CONSTRAINT || (status == SQLITE_BUSY && transaction->may_be_locked)) {
        return false;
    }
    world_fail(transaction->world, status == SQLITE_BUSY ? "locked-out" : "application",
               "%s: %s: %s", site->name, sqlite3_errmsg(site->db), sql);
}

/* Whether some row has lost or changed its parent without being written. The engine allows that
 * where a clone lacks a foreign key, and for a key that is taken over within a transaction; what
 * the application meant is then anyone's guess. */
static bool strands_a_child(const Rows *before, const Rows *after)
{
    for (unsigned i = 0; i < after->len; i++) {
        const Row *row = rows_at(after, i);
        const Row *old = rows_find(before, row->values[COLUMN_TAG]);
        for (int r = 0; r < row->table->reference_count; r++) {
            const Reference *reference = &row->table->references[r];
            const Row *parent = rows_parent(after, row, reference);
            if (old == NULL || !row_same_values(old, row, reference->first, reference->width)) {
                if (parent == NULL && !row_is_null(row, reference->first)) {
                    return true;
                }
                continue;
            }
            const Row *old_parent = rows_parent(before, old, reference);
            if (old_parent != NULL &&
                (parent == NULL || parent->values[COLUMN_TAG] != old_parent->values[COLUMN_TAG])) {
                return true;
            }
        }
    }
    return false;
}

static bool transaction_begin(Transaction *transaction)
{
    if (!execute(transaction, "BEGIN IMMEDIATE")) {
        return false;
    }
    transaction->before = rows_read(transaction->world, transaction->site);
    transaction->now = g_array_ref(transaction->before);
    transaction->script = g_string_new(NULL);
    ledger_note_keys(transaction->world->ledger, transaction->before);
    if (transaction->may_be_locked) {
        secrets_observe(transaction->world, transaction->site);
    }
    return true;
}

/* Runs `sql`, or none of it if it does not suit the data. */
static void transaction_try(Transaction *transaction, const char *sql)
{
    execute(transaction, "SAVEPOINT edit");
    g_autoptr(Rows) after = NULL;
    if (execute(transaction, sql)) {
        after = rows_read(transaction->world, transaction->site);
    }
    if (after == NULL || strands_a_child(transaction->now, after)) {
        execute(transaction, "ROLLBACK TO edit; RELEASE edit");
        return;
    }
    execute(transaction, "RELEASE edit");
    ledger_note_keys(transaction->world->ledger, after);
    g_string_append_printf(transaction->script, " %s;", sql);
    for (unsigned i = 0; transaction->world->plan->verbose && i < after->len; i++) {
        const Row *row = rows_at(after, i);
        if (table_has_assigned_key(row->table) &&
            rows_find(transaction->now, row->values[COLUMN_TAG]) == NULL) {
            g_string_append_printf(transaction->script, " /* id %s */", row->values[COLUMN_OWN]);
        }
    }
    g_array_unref(transaction->now);
    transaction->now = g_steal_pointer(&after);
}

static void transaction_end(Transaction *transaction)
{
    World *world = transaction->world;
    secrets_observe(world, transaction->site);
    if (transaction->script->len > 0 && execute(transaction, "COMMIT")) {
        world_trace(world, "%s:%s", transaction->site->name, transaction->script->str);
        ledger_record(world->ledger, transaction->site, transaction->before, transaction->now);
        world->activity++;
        world->outcome->edits++;
    } else {
        execute(transaction, "ROLLBACK");
    }
    g_array_unref(transaction->before);
    g_array_unref(transaction->now);
    g_string_free(transaction->script, TRUE);
}

static void fill_table(Transaction *transaction, const Table *table, Random *random)
{
    World *world = transaction->world;
    unsigned count = 1 + random_below(random, table == &TABLES[CUSTOMER] ? 5 : 3);
    for (unsigned i = 0; i < count; i++) {
        Random step;
        if (!world_step(world, random, &step) || !transaction_begin(transaction)) {
            continue;
        }
        g_autofree char *sql =
            statements_insert(world, transaction->site, transaction->now, table, &step);
        if (sql != NULL) {
            transaction_try(transaction, sql);
        }
        transaction_end(transaction);
    }
}

void application_install(World *world, Random *random)
{
    Transaction transaction = {.world = world, .site = &world->sites[0]};
    site_connect(world, transaction.site);
    g_autofree char *schema = scenario_schema_sql(&world->scenario);
    world_trace(world, "%s", schema);
    execute(&transaction, schema);
    for (int id = 0; id < TABLE_COUNT; id++) {
        if (world->scenario.has_table[id]) {
            fill_table(&transaction, &TABLES[id], random);
        }
    }
}

void application_edit(World *world, Site *site, Random *random, bool may_be_locked)
{
    Transaction transaction = {world, world->only_writer != NULL ? world->only_writer : site,
                               .may_be_locked = may_be_locked};
    if (transaction.site->db == NULL || !transaction_begin(&transaction)) {
        return;
    }
    for (unsigned left = 1 + random_below(random, 4); left > 0; left--) {
        Random step;
        if (!world_step(world, random, &step)) {
            continue;
        }
        g_autofree char *sql = statements_choose(world, transaction.site, transaction.now, &step);
        transaction_try(&transaction, sql);
    }
    transaction_end(&transaction);
}
