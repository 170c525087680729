#include "apply/relay.h"

static void store_frame(void *node, FrameType type, Slice payload)
{
    db_run(((Node *)node)->db, "INSERT INTO syncline_relay (frame, payload) VALUES (?, ?)",
           DB_PARAMETERS(value_integer(type), value_blob(payload)));
}

/* The ticket that this database held while its clients were at `level`, or NULL. */
static json_t *ticket_at(Node *node, int64_t level)
{
    g_autoptr(DbCursor) next = db_query(
        node->db, "SELECT upstream FROM syncline_level WHERE level > ? ORDER BY level LIMIT 1",
        DB_PARAMETERS(value_integer(MAX(level, node->state.floor))));
    return db_next(next) ? json_parse(value_slice(next->row)) : NULL;
}

static int64_t older_serial(int64_t serial, const json_t *ticket)
{
    int64_t other = json_get_integer(ticket, "serial");
    return other > 0 && (serial == 0 || other < serial) ? other : serial;
}

/* The rows are never stored here, so the application could be assigned their keys. They wait far
 * below any that an engine assigns, in the same order. */
static void move_keys_away(Node *node, KeyMap *keys, Store *sent)
{
    g_auto(StoreCursor) cursor = store_cursor(sent);
    while (store_next(&cursor)) {
        g_autofree Change *change = change_unpack(node->schema, cursor.value);
        if (change->flags & CHANGE_ASSIGNED) {
            const Value *key = &change->after[change->table->key.at[0]];
            int64_t sent_key = key->integer;
            keymap_translate_after(keys, change);
            keymap_renumber(keys, change->table, sent_key,
                            INT64_MIN / 2 + (key->integer & INT64_MAX / 2));
            keymap_release(keys);
        }
    }
}

void relay_add(Node *node, KeyMap *keys, Store *sent, int64_t level,
               void (*queued)(void *context, Change *change), void *context)
{
    if (store_is_empty(sent)) {
        return;
    }
    move_keys_away(node, keys, sent);
    g_autoptr(SegmentWriter) writer = segment_writer_new(
        (FrameSink){store_frame, node}, SEGMENTS_BATCH, node_segment_bytes(node), node->fault);
    g_auto(StoreCursor) cursor = store_cursor(sent);
    while (store_next(&cursor)) {
        g_autofree Change *change = change_unpack(node->schema, cursor.value);
        change->flags |= keymap_translate_after(keys, change) != NULL ? CHANGE_ORPHANED : 0;
        queued(context, change);
        segment_writer_add(writer, change);
        node->state.relayed_rows++;
        keymap_release(keys);
    }
    segment_writer_flush(writer);

    State *state = &node->state;
    g_autoptr(json_t) ticket = ticket_at(node, level);
    int64_t serial = json_get_integer(state->relay_ticket, "serial");
    if (older_serial(serial, ticket) != serial) {
        json_decref(state->relay_ticket);
        state->relay_ticket = g_steal_pointer(&ticket);
    }
}

/* In the queue, GONE marks a row that has left. Its key is the server's, and says nothing about
 * whichever row has been given it here. */
static void translate(KeyMap *keys, Change *change)
{
    const Table *table = change->table;
    g_autofree Change *queued = change_borrow(change);
    keymap_release(keys);
    keymap_translate_before(keys, change);
    if (queued->flags & CHANGE_GONE) {
        table_copy_key(table, change->before, queued->before);
        change->flags &= ~(unsigned)CHANGE_DISPUTED;
    } else if (change->flags & CHANGE_GONE) {
        change->flags |= CHANGE_ORPHANED;
    }
    change->flags |= keymap_translate_after(keys, change) != NULL ? CHANGE_ORPHANED : 0;
}

json_t *relay_drain(Node *node, KeyMap *keys, void (*take)(void *context, Change *change),
                    void *context)
{
    if (node->state.relayed_rows == 0) {
        return NULL;
    }
    g_autoptr(SegmentReader) reader = segment_reader_new(node->schema, node->fault);
    DbCursor *frames = db_query(node->db, "SELECT frame, payload FROM syncline_relay ORDER BY part",
                                DB_NO_PARAMETERS);
    while (db_next(frames)) {
        segment_reader_feed(reader, (FrameType)frames->row[0].integer,
                            value_slice(&frames->row[1]));
        for (Change *change; (change = segment_reader_next(reader)) != NULL;) {
            if (keys != NULL) {
                translate(keys, change);
            }
            change->flags &= ~(unsigned)CHANGE_GONE;
            change->flags |= CHANGE_PARKED | CHANGE_RELAYED;
            if (change->op != OP_UPDATE || change_trim_before(change)) {
                take(context, change);
            }
        }
    }
    db_release(frames);
    db_run(node->db, "DELETE FROM syncline_relay", DB_NO_PARAMETERS);
    node->state.relayed_rows = 0;
    return g_steal_pointer(&node->state.relay_ticket);
}

int64_t relay_oldest_ticket(Node *node)
{
    const State *state = &node->state;
    g_autoptr(json_t) for_clients = state->serves ? ticket_at(node, state->floor) : NULL;
    return older_serial(older_serial(older_serial(0, for_clients), state->relay_ticket),
                        json_object_get(state->batch, "relay_basis"));
}
