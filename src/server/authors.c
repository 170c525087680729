#include "server/authors.h"

#include "model/merge.h"
#include "server/history.h"

#include <xxhash.h>

/* Marks are the operation, then a fingerprint for each value written. */
static uint64_t fingerprint(const Table *table, int column, const Value *value)
{
    const char *name = table->columns[column].name;
    uint64_t seed = XXH3_64bits_withSeed(name, strlen(name), value->type);
    if (value_is_number(value)) {
        return XXH3_64bits_withSeed(&value->integer, sizeof value->integer, seed);
    }
    return XXH3_64bits_withSeed(value_slice(value).data, value_slice(value).size, seed);
}

void authors_record(Node *node, const char *client, const Change *effect)
{
    const Table *table = effect->table;
    if (!node_is_client(node) && !merge_client_can_win(table) &&
        (effect->op != OP_INSERT || !table_is_territorial(table))) {
        return;
    }
    g_auto(Buffer) key = {0}, marks = {0};
    table_append_key(&key, table, change_has_after(effect) ? effect->after : effect->before);
    buffer_byte(&marks, effect->op);
    for (int i = 0; i < table->width; i++) {
        if (value_present(&effect->after[i]) &&
            !value_equal(&effect->before[i], &effect->after[i])) {
            buffer_ordered(&marks, fingerprint(table, i, &effect->after[i]), 8);
        }
    }
    db_run(node->db, "INSERT INTO syncline_author VALUES (?, ?, ?, ?, ?)",
           DB_PARAMETERS(value_integer(table->id), value_blob(buffer_slice(&key)),
                         value_integer(node->state.level + 1), value_text(client),
                         value_blob(buffer_slice(&marks))));
}

static DbCursor *authors_of(Node *node, const Table *table, Slice key, int64_t level)
{
    return db_query(node->db,
                    "SELECT client, marks, level FROM syncline_author"
                    " WHERE table_id = ? AND record_key = ? AND level > ? ORDER BY level DESC",
                    DB_PARAMETERS(value_integer(table->id), value_blob(key), value_integer(level)));
}

char *authors_latest(Node *node, const Table *table, const Value *row)
{
    g_auto(Buffer) key = {0};
    table_append_key(&key, table, row);
    g_autoptr(DbCursor) authors = authors_of(node, table, buffer_slice(&key), 0);
    return db_next(authors) ? value_to_string(authors->row) : NULL;
}

bool authors_inserted(Node *node, const char *client, const Table *table, const Value *row,
                      int64_t level)
{
    g_auto(Buffer) key = {0};
    table_append_key(&key, table, row);
    const Value name = value_text(client);
    g_autoptr(DbCursor) authors = authors_of(node, table, buffer_slice(&key), level);
    while (db_next(authors)) {
        Slice marks = value_slice(&authors->row[1]);
        if (marks.size > 0 && marks.data[0] != OP_UPDATE) {
            return marks.data[0] == OP_INSERT && value_equal(&authors->row[0], &name) &&
                   !history_key_changed_hands(node, table, row);
        }
    }
    return false;
}

static bool is_marked(Slice marks, uint64_t wanted)
{
    wanted = GUINT64_TO_BE(wanted);
    for (size_t at = 1; at + sizeof wanted <= marks.size; at += sizeof wanted) {
        if (memcmp(marks.data + at, &wanted, sizeof wanted) == 0) {
            return true;
        }
    }
    return false;
}

/* Moves the values that the marks cover from `unclaimed` to a new edit, or returns NULL. */
static Change *claim(const Change *edit, Value *unclaimed, Slice marks)
{
    const Table *table = edit->table;
    g_autofree Change *part = change_new(table, OP_UPDATE, 0);
    table_copy_key(table, part->before, change_subject(edit));
    table_copy_key(table, part->after, change_subject(edit));
    bool any = false;
    for (int i = 0; i < table->width; i++) {
        if (value_present(&unclaimed[i]) &&
            is_marked(marks, fingerprint(table, i, &unclaimed[i]))) {
            part->before[i] = value_present(&part->before[i]) ? part->before[i] : edit->before[i];
            part->after[i] = unclaimed[i];
            unclaimed[i] = (Value){0};
            any = true;
        }
    }
    return any ? g_steal_pointer(&part) : NULL;
}

void authors_notify(Node *node, const Conflict *conflict, int64_t level)
{
    const Change *edit = conflict->edit;
    const Table *table = edit->table;
    g_autofree Value *unclaimed = table_new_row(table);
    for (int i = 0; i < table->width; i++) {
        unclaimed[i] = value_equal(&edit->before[i], &edit->after[i]) ? (Value){0} : edit->after[i];
    }
    /* What a winner overwrote may be of a territory that the author has since left. */
    bool own_row = conflict->kind != CONFLICT_OVERWRITTEN;
    g_autoptr(DbCursor) authors = authors_of(node, table, conflict->sent_key, level);
    while (db_next(authors)) {
        Slice marks = value_slice(&authors->row[1]);
        if (!own_row && authors->row[2].integer > node->state.level) {
            continue; /* the winner itself */
        }
        g_autofree char *client = value_to_string(authors->row);
        bool same_operation = marks.size > 0 && marks.data[0] == edit->op;
        bool whole =
            same_operation && (edit->op == OP_DELETE || (own_row && edit->op == OP_INSERT));
        g_autofree Change *part = whole ? NULL : claim(edit, unclaimed, marks);
        Conflict notice = *conflict;
        notice.edit = whole || conflict->kind == CONFLICT_DELETED ? edit : part;
        notice.client = client;
        notice.hidden = true;
        if (whole || part != NULL) {
            conflict_log(node, &notice);
        }
        /* Anything older was about an earlier row with this key. */
        if (whole || marks.size == 0 || marks.data[0] != OP_UPDATE) {
            return;
        }
    }
}
