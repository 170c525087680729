/* Values and tables for the unit tests. */
#pragma once

#include "model/change.h"

enum {
    SEEDS = 200,
};

/* Any value, with the extremes and awkward bytes far likelier than by chance. `kinds` is a mask of
 * 1 << ValueType. Bytes are borrowed from static storage. */
Value random_value(GRand *random, unsigned kinds);

/* Adds a synced table whose key is its first column. `columns` is separated by spaces. */
Table *add_synced_table(Schema *schema, const char *name, const char *columns);

void assert_same_values(const Value *got, const Value *expected, int count);

static inline Slice slice_of_text(const char *text)
{
    return (Slice){(const uint8_t *)text, strlen(text)};
}

#define ADD_TEST(function) g_test_add_func("/" #function, function)
