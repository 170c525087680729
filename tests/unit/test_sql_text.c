#include "db/sqlite/sql_text.h"
#include "support.h"

/* Asserts the tokens' text, separated by bars. */
static void assert_tokens(const char *sql, const char *expected)
{
    g_autofree Token *tokens = sql_tokens(sql);
    g_autoptr(GString) got = g_string_new(NULL);
    for (const Token *token = tokens; token->kind != TOKEN_END; token++) {
        g_string_append(got, token == tokens ? "" : "|");
        g_string_append_len(got, token->start, token->end - token->start);
    }
    g_assert_cmpstr(got->str, ==, expected);
}

static void test_quotes_hide_marks_and_comments(void)
{
    assert_tokens("f('it''s, (', \"a\"\"--b\",[c\"d],`e``f`)",
                  "f|(|'it''s, ('|,|\"a\"\"--b\"|,|[c\"d]|,|`e``f`|)");
}

static void test_comments_hide_quotes(void)
{
    assert_tokens("a -- it's\n- /* \" */ größe$1 /*/ ) */ / c", "a|-|größe$1|/|c");
}

static void test_unfinished_text_ends_at_its_end(void)
{
    assert_tokens("", "");
    assert_tokens("a 'b''", "a|'b''");
    assert_tokens("a [b", "a|[b");
    assert_tokens("a /* b", "a");
    assert_tokens("a -- b", "a");
}

static void test_list_items_end_at_their_own_depth(void)
{
    g_autofree Token *tokens =
        sql_tokens("CREATE TABLE t (a DECIMAL(10, 2) /* x */, b CHECK (b IN (1, 2))) STRICT");
    const Token *first = token_find(tokens, "(", 0) + 1;
    const Token *second = token_item_end(first) + 1;
    g_autofree char *first_text = token_span(first, second - 1);
    g_autofree char *second_text = token_span(second, token_item_end(second));
    g_assert_cmpstr(first_text, ==, "a DECIMAL(10, 2)");
    g_assert_cmpstr(second_text, ==, "b CHECK (b IN (1, 2))");
    g_assert_true(token_find(tokens, "strict", 0) == token_item_end(second) + 1);
    g_assert_cmpint(token_find(tokens, "in", 1)->kind, ==, TOKEN_END);
}

static void test_a_mention_is_a_whole_name_outside_strings(void)
{
    g_assert_true(sql_mentions("lower(EMAIL)", "email"));
    g_assert_true(sql_mentions("[unit price] > 0", "Unit Price"));
    g_assert_false(sql_mentions("email2 = 'email' -- email", "email"));
}

static void test_any_name_survives_quoting(void)
{
    static const char alphabet[] = "a \"'`[]-/*%(),;\n\xc3";
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        char name[8] = {0};
        for (int i = g_rand_int_range(random, 0, sizeof name); i > 0; i--) {
            name[i - 1] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        }
        g_autoptr(GString) sql = g_string_new(NULL);
        sql_add(sql, "\"%w\" %Q", name, name);
        g_autofree Token *tokens = sql_tokens(sql->str);
        for (int i = 0; i < 2; i++) {
            g_assert_cmpint(tokens[i].kind, ==, i == 0 ? TOKEN_QUOTED : TOKEN_STRING);
            g_autofree char *read = token_name(&tokens[i]);
            g_assert_cmpstr(read, ==, name);
        }
        g_assert_cmpint(tokens[2].kind, ==, TOKEN_END);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(test_quotes_hide_marks_and_comments);
    ADD_TEST(test_comments_hide_quotes);
    ADD_TEST(test_unfinished_text_ends_at_its_end);
    ADD_TEST(test_list_items_end_at_their_own_depth);
    ADD_TEST(test_a_mention_is_a_whole_name_outside_strings);
    ADD_TEST(test_any_name_survives_quoting);
    return g_test_run();
}
