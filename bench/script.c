#include "script.h"

#include <glib.h>
#include <string.h>

#include "database.h"

typedef struct {
    int type;
    int size;
    union {
        sqlite3_int64 integer;
        double real;
        const char *text; /* points into the script's text */
    };
} Literal;

typedef struct {
    guint shape;
    int literal_count;
} Statement;

struct Script {
    char *text;
    GPtrArray *shapes; /* statements with "?" for each literal */
    GArray *statements;
    GArray *literals; /* of all statements, in order */
};

/* Reads the literal at `*at` and moves past it. crm.py writes no signs and no escaped quotes. */
static Literal read_literal(char **at)
{
    char *start = *at;
    if (*start == '\'') {
        char *end = strchr(start + 1, '\'');
        if (end == NULL)
            die("reading the script", "a quote is not closed");
        *at = end + 1;
        return (Literal){SQLITE_TEXT, (int)(end - start - 1), .text = start + 1};
    }
    if (start[strspn(start, G_CSET_DIGITS)] == '.')
        return (Literal){SQLITE_FLOAT, .real = g_ascii_strtod(start, at)};
    return (Literal){SQLITE_INTEGER, .integer = g_ascii_strtoll(start, at, 10)};
}

/* Reads the statement at `at`, and returns the start of the next line. */
static char *read_statement(Script *script, char *at)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    Statement statement = {0};
    while (*at != '\n' && *at != '\0') {
        if (*at != '\'' && !g_ascii_isdigit(*at)) {
            g_string_append_c(shape, *at++);
            continue;
        }
        Literal literal = read_literal(&at);
        g_array_append_val(script->literals, literal);
        statement.literal_count++;
        g_string_append_c(shape, '?');
    }
    if (!g_ptr_array_find_with_equal_func(script->shapes, shape->str, g_str_equal,
                                          &statement.shape)) {
        statement.shape = script->shapes->len;
        g_ptr_array_add(script->shapes, g_strdup(shape->str));
    }
    g_array_append_val(script->statements, statement);
    return at + strspn(at, "\n");
}

Script *script_read(const char *path)
{
    Script *script = g_new0(Script, 1);
    GError *error = NULL;
    if (!g_file_get_contents(path, &script->text, NULL, &error))
        die("reading the script", error->message);
    script->shapes = g_ptr_array_new_with_free_func(g_free);
    script->statements = g_array_new(FALSE, FALSE, sizeof(Statement));
    script->literals = g_array_new(FALSE, FALSE, sizeof(Literal));
    for (char *at = script->text; *at != '\0';)
        at = read_statement(script, at);
    return script;
}

void script_free(Script *script)
{
    g_array_unref(script->literals);
    g_array_unref(script->statements);
    g_ptr_array_unref(script->shapes);
    g_free(script->text);
    g_free(script);
}

const char *script_text(const Script *script)
{
    return script->text;
}

static int bind_literal(sqlite3_stmt *prepared, int position, const Literal *literal)
{
    if (literal->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(prepared, position, literal->integer);
    if (literal->type == SQLITE_FLOAT)
        return sqlite3_bind_double(prepared, position, literal->real);
    return sqlite3_bind_text(prepared, position, literal->text, literal->size, SQLITE_STATIC);
}

void script_play(const Script *script, sqlite3 *db)
{
    g_autofree sqlite3_stmt **prepared = g_new0(sqlite3_stmt *, script->shapes->len);
    for (guint shape = 0; shape < script->shapes->len; shape++) {
        const char *sql = script->shapes->pdata[shape];
        database_check(db, sqlite3_prepare_v2(db, sql, -1, &prepared[shape], NULL));
    }
    const Literal *literal = &g_array_index(script->literals, Literal, 0);
    for (guint index = 0; index < script->statements->len; index++) {
        Statement statement = g_array_index(script->statements, Statement, index);
        for (int position = 1; position <= statement.literal_count; position++)
            database_check(db, bind_literal(prepared[statement.shape], position, literal++));
        database_check(db, sqlite3_step(prepared[statement.shape]));
        sqlite3_reset(prepared[statement.shape]);
    }
    for (guint shape = 0; shape < script->shapes->len; shape++)
        sqlite3_finalize(prepared[shape]);
}
