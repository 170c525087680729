#include "model/merge.h"
#include "support.h"

enum {
    ID,
    NAME,
    AMOUNT,
    CLOCK,
    WIDTH
};

static const Value absent = {0};

/* One column's three versions, and the rules that meet them. */
typedef struct {
    Policy policy;
    MergeRule rule;
    Value before, client, server;
    Value client_clock, server_clock; /* for POLICY_NEWEST */
    bool forced;
} Dispute;

/* Asserts what is written to the column, and which side's value is logged as lost. */
static void assert_settled(Dispute dispute, Value written, Value client_lost, Value server_lost)
{
    g_autoptr(Schema) schema = schema_new();
    Table *table = add_synced_table(schema, "item", "id name amount clock");
    table->policy = dispute.policy;
    table->newest = CLOCK;
    table->columns[AMOUNT].merge = dispute.rule;
    g_autofree Change *change = change_new(table, OP_UPDATE, 0);
    change->before[ID] = change->after[ID] = value_integer(1);
    change->before[AMOUNT] = dispute.before;
    change->after[AMOUNT] = dispute.client;
    change->before[CLOCK] = value_null();
    change->after[CLOCK] = dispute.client_clock;
    Value current[WIDTH] = {value_integer(1), value_text("x"), dispute.server,
                            dispute.server_clock};
    g_auto(Merge) merge = (dispute.forced ? merge_forced : merge_columns)(change, current);
    assert_same_values(&merge.write[AMOUNT], &written, 1);
    assert_same_values(&merge.client_lost[AMOUNT], &client_lost, 1);
    assert_same_values(&merge.server_lost[AMOUNT], &server_lost, 1);
    g_assert_cmpint(merge.client_loses, ==, value_present(&client_lost));
    g_assert_cmpint(merge.server_loses, ==, value_present(&server_lost));
}

static void assert_client_wins(Dispute dispute)
{
    assert_settled(dispute, dispute.client, absent, dispute.server);
}

static void assert_server_wins(Dispute dispute)
{
    assert_settled(dispute, absent, dispute.client, absent);
}

static Dispute integers(Policy policy, MergeRule rule, int64_t before, int64_t client,
                        int64_t server)
{
    return (Dispute){policy, rule, value_integer(before), value_integer(client),
                     .server = value_integer(server)};
}

static void test_edits_of_different_columns_are_both_kept(void)
{
    g_autoptr(Schema) schema = schema_new();
    g_autofree Change *change =
        change_new(add_synced_table(schema, "item", "id name amount"), OP_UPDATE, 0);
    Value before[] = {value_integer(1), value_text("old"), value_integer(5)};
    Value after[] = {value_integer(1), value_text("new"), value_integer(5)};
    Value current[] = {value_integer(1), value_text("old"), value_integer(9)};
    row_overlay(change->before, before, 3);
    row_overlay(change->after, after, 3);
    g_auto(Merge) merge = merge_columns(change, current);
    assert_same_values(merge.write, (Value[]){absent, value_text("new"), absent}, 3);
    g_assert_true(merge.writes && !merge.client_loses && !merge.server_loses);
}

static void test_the_same_edit_on_both_sides_is_no_conflict(void)
{
    assert_settled(integers(POLICY_SERVER, MERGE_POLICY, 1, 2, 2), absent, absent, absent);
    assert_settled(integers(POLICY_CLIENT, MERGE_POLICY, 1, 2, 2), absent, absent, absent);
}

static void test_the_policy_decides_unless_the_column_has_a_rule(void)
{
    assert_server_wins(integers(POLICY_SERVER, MERGE_POLICY, 1, 2, 3));
    assert_client_wins(integers(POLICY_CLIENT, MERGE_POLICY, 1, 2, 3));
    assert_client_wins(integers(POLICY_SERVER, MERGE_CLIENT, 1, 2, 3));
    assert_server_wins(integers(POLICY_CLIENT, MERGE_SERVER, 1, 2, 3));
}

static void test_a_change_of_case_or_type_is_a_change(void)
{
    assert_server_wins((Dispute){
        .before = value_text("ab"), .client = value_text("x"), .server = value_text("AB")});
    assert_server_wins(
        (Dispute){.before = value_integer(1), .client = value_integer(2), .server = value_real(1)});
}

static Dispute timed(Value client_clock, Value server_clock)
{
    Dispute dispute = integers(POLICY_NEWEST, MERGE_POLICY, 1, 2, 3);
    dispute.client_clock = client_clock;
    dispute.server_clock = server_clock;
    return dispute;
}

static void test_the_newest_wins_and_a_tie_goes_to_the_server(void)
{
    assert_client_wins(timed(value_integer(10), value_integer(9)));
    assert_client_wins(timed(value_integer(1), value_null()));
    assert_server_wins(timed(value_integer(9), value_real(9.5)));
    assert_server_wins(timed(value_integer(9), value_integer(9)));
}

static void test_timestamps_compare_as_moments_however_they_are_spelled(void)
{
    assert_client_wins(
        timed(value_text("2024-03-01 10:00:01"), value_text("2024-03-01T10:00:00Z")));
    assert_server_wins(
        timed(value_text("2024-03-01T11:00:00+02:00"), value_text("2024-03-01T10:00:00Z")));
}

static void test_max_and_min_have_no_loser(void)
{
    assert_settled(integers(POLICY_SERVER, MERGE_MAX, 1, 7, 3), value_integer(7), absent, absent);
    assert_settled(integers(POLICY_CLIENT, MERGE_MAX, 1, 2, 3), absent, absent, absent);
    assert_settled(integers(POLICY_SERVER, MERGE_MIN, 9, 2, 3), value_integer(2), absent, absent);
    assert_settled(integers(POLICY_CLIENT, MERGE_MIN, 9, 7, 3), absent, absent, absent);
}

static void test_equal_additions_both_count(void)
{
    assert_settled(integers(POLICY_SERVER, MERGE_SUM, 10, 7, 7), value_integer(4), absent, absent);
}

static void test_a_sum_is_exact_up_to_64_bits_and_a_conflict_beyond(void)
{
    assert_settled(integers(POLICY_SERVER, MERGE_SUM, INT64_MAX - 3, INT64_MAX - 1, INT64_MAX - 2),
                   value_integer(INT64_MAX), absent, absent);
    assert_server_wins(integers(POLICY_SERVER, MERGE_SUM, 0, 1, INT64_MAX));
}

static void test_a_sum_of_something_else_than_numbers_goes_to_the_policy(void)
{
    Dispute dispute = integers(POLICY_SERVER, MERGE_SUM, 1, 2, 3);
    dispute.server = value_text("many");
    assert_server_wins(dispute);
    dispute.server = value_null();
    assert_server_wins(dispute);
}

/* As a NUMERIC column stores it. */
static Value money(int64_t cents)
{
    return cents % 100 == 0 ? value_integer(cents / 100) : value_real((double)cents / 100);
}

static void test_decimal_sums_never_drift(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 10 * SEEDS; i++) {
        int64_t before = (int64_t)g_rand_int(random) >> g_rand_int_range(random, 0, 32);
        int64_t ours = g_rand_int_range(random, 1, 100000);
        int64_t theirs = -g_rand_int_range(random, 1, 100000);
        Dispute dispute = {POLICY_SERVER, MERGE_SUM, money(before), money(before + ours),
                           .server = money(before + theirs)};
        assert_settled(dispute, money(before + ours + theirs), absent, absent);
    }
}

static void test_a_retried_edit_wins_but_still_adds(void)
{
    Dispute dispute = integers(POLICY_SERVER, MERGE_POLICY, 1, 2, 30);
    dispute.forced = true;
    assert_settled(dispute, value_integer(2), absent, absent);
    dispute.rule = MERGE_SUM;
    assert_settled(dispute, value_integer(31), absent, absent);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(test_edits_of_different_columns_are_both_kept);
    ADD_TEST(test_the_same_edit_on_both_sides_is_no_conflict);
    ADD_TEST(test_the_policy_decides_unless_the_column_has_a_rule);
    ADD_TEST(test_a_change_of_case_or_type_is_a_change);
    ADD_TEST(test_the_newest_wins_and_a_tie_goes_to_the_server);
    ADD_TEST(test_timestamps_compare_as_moments_however_they_are_spelled);
    ADD_TEST(test_max_and_min_have_no_loser);
    ADD_TEST(test_equal_additions_both_count);
    ADD_TEST(test_a_sum_is_exact_up_to_64_bits_and_a_conflict_beyond);
    ADD_TEST(test_a_sum_of_something_else_than_numbers_goes_to_the_policy);
    ADD_TEST(test_decimal_sums_never_drift);
    ADD_TEST(test_a_retried_edit_wins_but_still_adds);
    return g_test_run();
}
