/* ON UPDATE actions for children that the sender did not move itself, usually because it never
 * saw them. They become changes of the set, so they stand or fall with their parent's. */
#include "apply/attempt.h"
#include "apply/changeset.h"

static bool points_at(const ForeignKey *reference, const Value *row, const Value *tuple)
{
    bool same = true;
    for (int i = 0; i < reference->columns.count; i++) {
        same &= value_equal(&row[reference->columns.at[i]], &tuple[i]);
    }
    return same;
}

/* Points a child that already has a change at the new values, unless that change repoints it. */
static void amend(Applier *applier, const ForeignKey *reference, Buffer *name,
                  const Value *sent_tuple, const Value *tuple)
{
    g_autofree Change *child =
        changeset_get(applier->changes, applier->node->schema, buffer_slice(name));
    if (child == NULL || child->op == OP_DELETE) {
        return;
    }
    g_autofree Change *translated = change_borrow(child);
    keymap_translate_after(applier->keys, translated);
    if (!columns_changed(&reference->columns, translated->before, translated->after) &&
        !points_at(reference, child->after, sent_tuple)) {
        bool implied = child->flags & CHANGE_IMPLIED;
        columns_place(&reference->columns, implied ? tuple : sent_tuple, child->after);
        for (int i = 0; i < reference->columns.count; i++) {
            child->flags |=
                columns_find(&child->table->key, reference->columns.at[i]) >= 0 ? CHANGE_REKEYS : 0;
        }
        applier_add_prepared(applier, child, name);
        keymap_add_arrivals(applier->keys, child, buffer_slice(name));
    }
}

static void move_children(Attempt *parent, const ForeignKey *reference, const Value *current)
{
    Applier *applier = parent->applier;
    const Table *table = reference->child;
    Value sent_tuple[COLUMNS_MAX], tuple[COLUMNS_MAX];
    for (int i = 0; i < reference->columns.count; i++) {
        int column = reference->parent_columns.at[i];
        bool follows = reference->on_update == ACTION_CASCADE;
        bool carried = value_present(&parent->sent->after[column]);
        sent_tuple[i] = !follows  ? value_null()
                        : carried ? parent->sent->after[column]
                                  : current[column];
        tuple[i] = follows && carried ? parent->change->after[column] : sent_tuple[i];
    }
    g_auto(Buffer) name = {0};
    g_autoptr(DbCursor) children =
        db_children_of(applier->node->db, reference, current, WANT_SYNCED);
    while (db_next(children)) {
        if (changeset_find(applier->changes, table, children->row, &name)) {
            amend(applier, reference, &name, sent_tuple, tuple);
        } else if (table_key_usable(table, children->row)) {
            g_autofree Change *child = change_new(table, OP_UPDATE, CHANGE_IMPLIED);
            row_overlay(child->before, children->row, table->width);
            row_overlay(child->after, children->row, table->width);
            columns_place(&reference->columns, tuple, child->after);
            child->flags |= change_moves_key(child) ? CHANGE_REKEYS : 0;
            changeset_name(&name, child);
            applier_add_prepared(applier, child, &name);
            keymap_add_arrivals(applier->keys, child, buffer_slice(&name));
        }
    }
}

void implied_add_all(Applier *applier)
{
    g_auto(Buffer) name = {0};
    for (uint64_t i = 0;; i++) {
        g_autofree Change *sent = applier_listed(applier, applier->referenced, i, &name);
        if (sent == NULL) {
            return;
        }
        g_auto(Attempt) parent = attempt_start(applier, buffer_slice(&name), sent);
        const Change *change = parent.change;
        g_autofree Value *current =
            change_lacks_row(sent)
                ? NULL
                : db_read_row(applier->node->db, change->table, change->before, WANT_SYNCED);
        FOR_EACH (ForeignKey, reference, change->table->referrers) {
            if (current != NULL && reference->on_update != ACTION_NONE &&
                reference_is_synced(reference) &&
                columns_changed(&reference->parent_columns, change->before, change->after) &&
                columns_changed(&reference->parent_columns, current, change->after)) {
                move_children(&parent, reference, current);
            }
        }
    }
}
