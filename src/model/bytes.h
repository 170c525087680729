/* Growing and reading runs of bytes. Inline, because the per-cell loops are made of these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Slice;

/* Owned bytes; {0} is empty. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

/* Yields zeros and sets `broken` once it is asked for more than it has. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool broken;
} Reader;

static inline void buffer_clear(Buffer *buffer)
{
    g_free(buffer->data);
    *buffer = (Buffer){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_clear)

static inline Slice buffer_slice(const Buffer *buffer)
{
    return (Slice){buffer->data, buffer->size};
}

/* Returns room for `size` more bytes, which the caller adds to `buffer->size` as it fills them. */
static inline uint8_t *buffer_reserve(Buffer *buffer, size_t size)
{
    if (buffer->data == NULL || buffer->capacity - buffer->size < size) {
        buffer->capacity = MAX(buffer->size + size + 128, buffer->capacity + buffer->capacity / 2);
        buffer->data = g_realloc(buffer->data, buffer->capacity);
    }
    return buffer->data + buffer->size;
}

static inline void buffer_add(Buffer *buffer, const void *data, size_t size)
{
    if (size > 0) {
        memcpy(buffer_reserve(buffer, size), data, size);
        buffer->size += size;
    }
}

static inline void buffer_byte(Buffer *buffer, unsigned byte)
{
    *buffer_reserve(buffer, 1) = (uint8_t)byte;
    buffer->size++;
}

/* Seven bits a byte, least significant first. */
static inline void buffer_varint(Buffer *buffer, uint64_t number)
{
    uint8_t *at = buffer_reserve(buffer, 10);
    for (; number >= 0x80; number >>= 7) {
        *at++ = (uint8_t)(number | 0x80);
    }
    *at++ = (uint8_t)number;
    buffer->size = (size_t)(at - buffer->data);
}

/* Most significant first, so that bytes sort as numbers do. */
static inline void buffer_ordered(Buffer *buffer, uint64_t number, size_t size)
{
    uint64_t ordered = GUINT64_TO_BE(number);
    buffer_add(buffer, (const uint8_t *)&ordered + sizeof ordered - size, size);
}

static inline uint64_t zigzag(int64_t number)
{
    return ((uint64_t)number << 1) ^ (number < 0 ? UINT64_MAX : 0);
}

static inline int64_t unzigzag(uint64_t number)
{
    return (int64_t)((number >> 1) ^ (0 - (number & 1)));
}

static inline int slice_compare(Slice left, Slice right)
{
    size_t shared = MIN(left.size, right.size);
    int order = shared == 0 ? 0 : memcmp(left.data, right.data, shared);
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

static inline Reader reader_of(Slice slice)
{
    return (Reader){slice.data, slice.size, false};
}

/* Returns NULL if fewer than `size` bytes are left. */
static inline const uint8_t *reader_take(Reader *reader, uint64_t size)
{
    if (size > reader->left || reader->at == NULL) {
        reader->broken = true;
        reader->left = 0;
        return NULL;
    }
    const uint8_t *taken = reader->at;
    reader->at += size;
    reader->left -= size;
    return taken;
}

static inline uint8_t reader_byte(Reader *reader)
{
    const uint8_t *byte = reader_take(reader, 1);
    return byte != NULL ? *byte : 0;
}

static inline uint64_t reader_varint(Reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_byte(reader);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    reader->broken = true;
    return 0;
}
