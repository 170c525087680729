#include "rows.h"

#include <string.h>

const char *intern_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

static const char *column_text(sqlite3_stmt *statement, int column)
{
    return g_intern_string((const char *)sqlite3_column_text(statement, column));
}

static void read_table(const World *world, Site *site, const Table *table, Rows *rows)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (int column = 0; column < table->column_count; column++) {
        g_string_append(sql, column == 0 ? "quote(" : "), quote(");
        g_string_append(sql, table->columns[column].name);
    }
    g_string_append(sql, ") FROM ");
    g_string_append(sql, table->name);
    sqlite3_stmt *statement = site_query(world, site, sql->str);
    while (site_next_row(world, site, statement)) {
        Row row = {.table = table};
        for (int column = 0; column < table->column_count; column++) {
            row.values[column] = column_text(statement, column);
        }
        g_array_append_val(rows, row);
    }
}

Rows *rows_read(const World *world, Site *site)
{
    Rows *rows = g_array_new(FALSE, FALSE, sizeof(Row));
    for (int id = 0; id < TABLE_COUNT; id++) {
        if (world->scenario.has_table[id]) {
            read_table(world, site, &TABLES[id], rows);
        }
    }
    return rows;
}

static unsigned territory_bit(const char *name)
{
    for (int i = 0; i < TERRITORY_COUNT; i++) {
        if (g_strcmp0(name, TERRITORY_NAMES[i]) == 0) {
            return 1U << i;
        }
    }
    return 0;
}

void rows_locate(const World *world, Site *site, Rows *rows)
{
    /* A row in no territory still reaches the clients that hold everything. */
    for (unsigned i = 0; i < rows->len; i++) {
        Row *row = rows_at(rows, i);
        row->territories = row->table == &TABLES[PRODUCT] ? EVERYTHING : EVERYTHING ^ ANY_TERRITORY;
    }
    if (!world->scenario.has_territories) {
        return;
    }
    g_autofree char *sql = scenario_territories_sql(&world->scenario, site->rules);
    sqlite3_stmt *statement = site_query(world, site, sql);
    while (site_next_row(world, site, statement)) {
        const char *tag = intern_printf("'%s'", sqlite3_column_text(statement, 1));
        for (unsigned i = 0; i < rows->len; i++) {
            Row *row = rows_at(rows, i);
            const char **key = &row->values[COLUMN_OWN];
            if (row->values[COLUMN_TAG] == tag && key[0] == column_text(statement, 2) &&
                key[row->table->key_width - 1] == column_text(statement, 3)) {
                row->territories |= territory_bit(column_text(statement, 0));
            }
        }
    }
}

Row *rows_find(const Rows *rows, const char *tag)
{
    for (unsigned i = 0; i < rows->len; i++) {
        if (rows_at(rows, i)->values[COLUMN_TAG] == tag) {
            return rows_at(rows, i);
        }
    }
    return NULL;
}

const Row *rows_parent(const Rows *rows, const Row *child, const Reference *reference)
{
    for (unsigned i = 0; i < rows->len; i++) {
        const Row *row = rows_at(rows, i);
        bool matches = row->table == &TABLES[reference->parent];
        for (int part = 0; matches && part < reference->width; part++) {
            matches = row->values[COLUMN_OWN + part] == child->values[reference->first + part];
        }
        if (matches) {
            return row;
        }
    }
    return NULL;
}

bool row_is_null(const Row *row, int column)
{
    return strcmp(row->values[column], "NULL") == 0;
}

bool row_same_values(const Row *one, const Row *other, int first, int count)
{
    for (int column = first; column < first + count; column++) {
        if (one->values[column] != other->values[column]) {
            return false;
        }
    }
    return true;
}

const char *row_describe(const Row *row)
{
    g_autoptr(GString) text = g_string_new(row->table->name);
    for (int column = 0; column < row->table->column_count; column++) {
        g_string_append_printf(text, " %s=%s", row->table->columns[column].name,
                               row->values[column]);
    }
    return g_intern_string(text->str);
}
