/* Values, and rows as arrays of them. A Value borrows its bytes. */
#pragma once

#include "model/bytes.h"

typedef enum {
    VALUE_ABSENT, /* not carried: unchanged, not synced, or not asked for */
    VALUE_NULL,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT,
    VALUE_BLOB,
} ValueType;

typedef struct {
    ValueType type;
    uint32_t size;
    union {
        int64_t integer;
        double real;
        const uint8_t *bytes;
    };
} Value;

static inline Value value_null(void)
{
    return (Value){.type = VALUE_NULL};
}

static inline Value value_integer(int64_t integer)
{
    return (Value){.type = VALUE_INTEGER, .integer = integer};
}

static inline Value value_real(double real)
{
    return (Value){.type = VALUE_REAL, .real = real};
}

/* NULL gives SQL's NULL. */
static inline Value value_text(const char *text)
{
    if (text == NULL) {
        return value_null();
    }
    return (Value){VALUE_TEXT, (uint32_t)strlen(text), .bytes = (const uint8_t *)text};
}

static inline Value value_blob(Slice bytes)
{
    return (Value){VALUE_BLOB, (uint32_t)bytes.size, .bytes = bytes.data};
}

static inline bool value_present(const Value *value)
{
    return value->type != VALUE_ABSENT;
}

static inline bool value_has_bytes(const Value *value)
{
    return value->type >= VALUE_TEXT;
}

static inline bool value_is_number(const Value *value)
{
    return value->type == VALUE_INTEGER || value->type == VALUE_REAL;
}

static inline Slice value_slice(const Value *value)
{
    return value_has_bytes(value) ? (Slice){value->bytes, value->size} : (Slice){0};
}

/* The same type and the same bytes. */
static inline bool value_equal(const Value *left, const Value *right)
{
    if (left->type != right->type) {
        return false;
    }
    if (value_has_bytes(left)) {
        return left->size == right->size &&
               (left->size == 0 || memcmp(left->bytes, right->bytes, left->size) == 0);
    }
    return left->type <= VALUE_NULL || left->integer == right->integer;
}

/* NULL, then numbers, then text, then blobs. */
int value_compare(const Value *left, const Value *right);

/* The value as a territory or record name: NULL for NULL, hexadecimal for bytes that are not
 * plain UTF-8 text. The caller frees it. */
char *value_to_string(const Value *value);

/* The bytes in hexadecimal. The caller frees it. */
char *slice_to_hex(Slice bytes);

/* Appends a form that is no other value's prefix and sorts integers and text in order. */
void value_append_key(Buffer *out, const Value *value);

/* Copies values and their bytes into one block, which the caller frees. */
Value *row_copy(const Value *row, int width);

/* Copies the values that `top` carries onto `row`. */
void row_overlay(Value *row, const Value *top, int width);

/* Appends a compact form that `row_unpack` reads back. */
void row_pack(Buffer *out, const Value *row, int width);

/* The values borrow from the reader's bytes. */
void row_unpack(Reader *in, Value *row, int width);

/* Unpacks into one block, bytes included, which the caller frees. */
Value *row_unpack_copy(Slice packed, int width);
