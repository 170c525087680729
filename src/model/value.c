#include "model/value.h"

#include <inttypes.h>

static long double as_number(const Value *value)
{
    return value->type == VALUE_INTEGER ? (long double)value->integer : (long double)value->real;
}

int value_compare(const Value *left, const Value *right)
{
    if (value_is_number(left) && value_is_number(right)) {
        return (as_number(left) > as_number(right)) - (as_number(left) < as_number(right));
    }
    if (left->type != right->type) {
        return left->type < right->type ? -1 : 1;
    }
    return slice_compare(value_slice(left), value_slice(right));
}

char *slice_to_hex(Slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *hex = g_malloc0(2 * bytes.size + 1);
    for (size_t i = 0; i < bytes.size; i++) {
        hex[2 * i] = digits[bytes.data[i] >> 4];
        hex[2 * i + 1] = digits[bytes.data[i] & 15];
    }
    return hex;
}

char *value_to_string(const Value *value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    switch (value->type) {
    case VALUE_INTEGER:
        return g_strdup_printf("%" PRId64, value->integer);
    case VALUE_REAL:
        return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.15g", value->real));
    case VALUE_TEXT:
        if (value->size == 0) {
            return g_strdup("");
        }
        if (g_utf8_validate_len((const char *)value->bytes, value->size, NULL)) {
            return g_strndup((const char *)value->bytes, value->size);
        }
        return slice_to_hex(value_slice(value));
    case VALUE_BLOB:
        return slice_to_hex(value_slice(value));
    default:
        return NULL;
    }
}

void value_append_key(Buffer *out, const Value *value)
{
    buffer_byte(out, value->type);
    if (value_is_number(value)) {
        buffer_ordered(out, (uint64_t)value->integer ^ (UINT64_C(1) << 63), 8);
    } else if (value_has_bytes(value)) {
        /* 0 0 ends the value and 0 1 stands for a zero in it. */
        uint8_t *at = buffer_reserve(out, 2 * (size_t)value->size + 2);
        for (uint32_t i = 0; i < value->size; i++) {
            *at++ = value->bytes[i];
            if (value->bytes[i] == 0) {
                *at++ = 1;
            }
        }
        *at++ = 0;
        *at++ = 0;
        out->size = (size_t)(at - out->data);
    }
}

Value *row_copy(const Value *row, int width)
{
    size_t size = (size_t)width * sizeof(Value);
    for (int i = 0; i < width; i++) {
        size += value_slice(&row[i]).size;
    }
    Value *copy = g_malloc(size + 1);
    uint8_t *bytes = (uint8_t *)(copy + width);
    for (int i = 0; i < width; i++) {
        copy[i] = row[i];
        if (value_has_bytes(&row[i])) {
            if (row[i].size > 0) {
                memcpy(bytes, row[i].bytes, row[i].size);
            }
            copy[i].bytes = bytes;
            bytes += row[i].size;
        }
    }
    return copy;
}

void row_overlay(Value *row, const Value *top, int width)
{
    for (int i = 0; i < width; i++) {
        if (value_present(&top[i])) {
            row[i] = top[i];
        }
    }
}

/* Each value is its type and then: a varint, 8 bytes, or a size and bytes. Absent values come in
 * runs: the type, then how many. */
void row_pack(Buffer *out, const Value *row, int width)
{
    for (int i = 0; i < width; i++) {
        const Value *value = &row[i];
        buffer_byte(out, value->type);
        if (value->type == VALUE_ABSENT) {
            int first = i;
            while (i + 1 < width && !value_present(&row[i + 1])) {
                i++;
            }
            buffer_varint(out, (uint64_t)(i - first) + 1);
        } else if (value->type == VALUE_INTEGER) {
            buffer_varint(out, zigzag(value->integer));
        } else if (value->type == VALUE_REAL) {
            buffer_ordered(out, (uint64_t)value->integer, 8);
        } else if (value_has_bytes(value)) {
            buffer_varint(out, value->size);
            buffer_add(out, value->bytes, value->size);
        }
    }
}

void row_unpack(Reader *in, Value *row, int width)
{
    memset(row, 0, (size_t)width * sizeof(Value));
    for (int i = 0; i < width && !in->broken; i++) {
        Value value = {.type = reader_byte(in)};
        if (value.type == VALUE_ABSENT) {
            uint64_t run = reader_varint(in);
            in->broken |= run == 0 || run > (uint64_t)(width - i);
            i += in->broken ? 0 : (int)run - 1;
        } else if (value.type == VALUE_INTEGER) {
            value.integer = unzigzag(reader_varint(in));
        } else if (value.type == VALUE_REAL) {
            uint64_t bits = 0;
            for (int byte = 0; byte < 8; byte++) {
                bits = bits << 8 | reader_byte(in);
            }
            value.integer = (int64_t)bits;
        } else if (value.type != VALUE_NULL) {
            uint64_t size = reader_varint(in);
            value.bytes = reader_take(in, size);
            value.size = (uint32_t)size;
            in->broken |= value.type > VALUE_BLOB;
        }
        if (!in->broken) {
            row[i] = value;
        }
    }
}

Value *row_unpack_copy(Slice packed, int width)
{
    Value *row = g_malloc((size_t)width * sizeof(Value) + packed.size + 1);
    uint8_t *bytes = (uint8_t *)(row + width);
    if (packed.size > 0) {
        memcpy(bytes, packed.data, packed.size);
    }
    Reader in = reader_of((Slice){bytes, packed.size});
    row_unpack(&in, row, width);
    return row;
}
