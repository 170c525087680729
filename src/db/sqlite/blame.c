/* Which columns a constraint's error message is about. */
#include "db/sqlite/internal.h"

static void blame(Columns *blamed, int column)
{
    if (blamed->count < COLUMNS_MAX && columns_find(blamed, column) < 0) {
        blamed->at[blamed->count++] = column;
    }
}

static void blame_mentioned(Columns *blamed, const Table *table, const char *sql)
{
    for (int i = 0; sql != NULL && i < table->width; i++) {
        if (sql_mentions(sql, table->columns[i].name)) {
            blame(blamed, i);
        }
    }
}

/* "table.column", at the end or before a comma, with neither name quoted. */
static void blame_qualified(Columns *blamed, const Table *table, const char *message)
{
    g_autofree char *list = g_strconcat(message, ",", NULL);
    for (int i = 0; i < table->width; i++) {
        g_autofree char *item =
            g_strconcat(" ", table->name, ".", table->columns[i].name, ",", NULL);
        if (strstr(list, item) != NULL) {
            blame(blamed, i);
        }
    }
}

static void blame_named_check(Columns *blamed, const Table *table, const char *name)
{
    g_autofree Token *tokens = sql_tokens(sqlite_table(table)->sql);
    for (const Token *token = tokens; token->kind != TOKEN_END; token++) {
        if (token_is(token, "CONSTRAINT") && token_names(token + 1, name) &&
            token_is(token + 2, "CHECK")) {
            g_autofree char *check =
                token_span(token + 3, token_find(token + 3, ")", token->depth));
            blame_mentioned(blamed, table, check);
        }
    }
}

static void blame_index(Columns *blamed, const Table *table, const char *subject)
{
    FOR_EACH (UniqueIndex, index, sqlite_table(table)->uniques) {
        bool named = index->name != NULL && strstr(subject, index->name) != NULL;
        for (guint i = 0; named && i < index->terms->len; i++) {
            blame_mentioned(blamed, table, g_array_index(index->terms, IndexTerm, i).expression);
        }
    }
}

Columns sqlite_blame(const Table *table, const char *message)
{
    static const char failed[] = "constraint failed: ";
    Columns blamed = {0};
    blame_qualified(&blamed, table, message);
    const char *subject = strstr(message, failed);
    if (blamed.count > 0 || subject == NULL) {
        return blamed;
    }
    subject += strlen(failed);
    if (g_str_has_prefix(subject, "index '")) {
        blame_index(&blamed, table, subject);
    } else if (g_str_has_prefix(message, "CHECK")) {
        blame_named_check(&blamed, table, subject);
    }
    if (blamed.count == 0) {
        blame_mentioned(&blamed, table, subject);
    }
    return blamed;
}
