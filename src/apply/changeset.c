#include "apply/changeset.h"

static Slice name_of(Buffer *name, const Table *table, Operation op, bool gone, const Value *key)
{
    name->size = 0;
    buffer_byte(name, op != OP_DELETE);
    buffer_ordered(name, op == OP_DELETE ? ~(uint64_t)table->rank : (uint64_t)table->rank, 3);
    /* A change to a row that is gone says nothing about the row that has its key now. */
    buffer_byte(name, gone ? OP_COUNT : op);
    table_append_key(name, table, key);
    return buffer_slice(name);
}

Slice changeset_name(Buffer *name, const Change *change)
{
    return name_of(name, change->table, change->op, change_lacks_row(change),
                   change_subject(change));
}

bool changeset_find(Store *changes, const Table *table, const Value *key, Buffer *name)
{
    return !store_is_empty(changes) &&
           (store_get(changes, name_of(name, table, OP_UPDATE, false, key), NULL) ||
            store_get(changes, name_of(name, table, OP_DELETE, false, key), NULL));
}

Change *changeset_get(Store *changes, const Schema *schema, Slice name)
{
    Slice packed;
    return store_get(changes, name, &packed) ? change_unpack(schema, packed) : NULL;
}
