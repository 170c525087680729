#include "wire/block.h"
#include "wire/block_format.h"

#include <math.h>
#include <zstd.h>

enum {
    ZSTD_LEVEL = 1,
    /* A run of like bytes this long repays an entropy table of its own. */
    OWN_TABLE_BYTES = 512,
};

typedef struct {
    Buffer types, integers, reals, sizes; /* the last three hold int64_t */
    Buffer bytes;
} ColumnParts;

struct BlockWriter {
    Fault *fault;
    size_t limit_bytes, used_bytes, rows, plain_bytes;
    int width, capacity;
    ColumnParts *columns;
    Buffer pending, encoded;
    ZSTD_CCtx *zstd;
};

BlockWriter *block_writer_new(size_t limit_bytes, Fault *fault)
{
    BlockWriter *writer = g_new0(BlockWriter, 1);
    writer->fault = fault;
    writer->limit_bytes = limit_bytes;
    return writer;
}

static void release_columns(BlockWriter *writer)
{
    for (int i = 0; i < writer->capacity; i++) {
        ColumnParts *parts = &writer->columns[i];
        buffer_clear(&parts->types);
        buffer_clear(&parts->integers);
        buffer_clear(&parts->reals);
        buffer_clear(&parts->sizes);
        buffer_clear(&parts->bytes);
    }
}

void block_writer_free(BlockWriter *writer)
{
    if (writer != NULL) {
        release_columns(writer);
        buffer_clear(&writer->pending);
        buffer_clear(&writer->encoded);
        ZSTD_freeCCtx(writer->zstd);
        g_free(writer->columns);
        g_free(writer);
    }
}

bool block_writer_add(BlockWriter *writer, const Value *row, int width)
{
    if (width > writer->capacity) {
        release_columns(writer);
        g_free(writer->columns);
        writer->columns = g_new0(ColumnParts, (size_t)width);
        writer->capacity = width;
    }
    writer->width = width;
    for (int i = 0; i < width; i++) {
        ColumnParts *parts = &writer->columns[i];
        const Value *value = &row[i];
        buffer_byte(&parts->types, value->type);
        if (value_is_number(value)) {
            buffer_add(value->type == VALUE_REAL ? &parts->reals : &parts->integers,
                       &value->integer, sizeof(int64_t));
        } else if (value_has_bytes(value)) {
            int64_t size = value->size;
            buffer_add(&parts->sizes, &size, sizeof size);
            buffer_add(&parts->bytes, value->bytes, value->size);
            writer->used_bytes += value->size;
        }
    }
    writer->rows++;
    writer->used_bytes += (size_t)width * sizeof(Value);
    return writer->used_bytes >= writer->limit_bytes ||
           (writer->rows + 1) * (size_t)width > BLOCK_CELLS_MAX;
}

size_t block_writer_rows(const BlockWriter *writer)
{
    return writer->rows;
}

static void compress(BlockWriter *writer, Slice plain, ZSTD_EndDirective ending)
{
    ZSTD_inBuffer in = {plain.data, plain.size, 0};
    writer->plain_bytes += plain.size;
    for (size_t left = 1; left > 0;) {
        size_t room = ZSTD_CStreamOutSize();
        ZSTD_outBuffer out = {buffer_reserve(&writer->encoded, room), room, 0};
        left = ZSTD_compressStream2(writer->zstd, &out, &in, ending);
        if (ZSTD_isError(left)) {
            fault_set(writer->fault, NULL, "cannot compress: %s", ZSTD_getErrorName(left));
            return;
        }
        writer->encoded.size += out.pos;
    }
}

static void end_run(BlockWriter *writer)
{
    if (writer->pending.size >= OWN_TABLE_BYTES) {
        compress(writer, buffer_slice(&writer->pending), ZSTD_e_flush);
        writer->pending.size = 0;
    }
}

/* Overwrites the numbers with their distances. */
static void write_numbers(BlockWriter *writer, Buffer *part)
{
    int64_t *numbers = (int64_t *)(void *)part->data;
    size_t count = part->size / sizeof(int64_t);
    if (count == 0) {
        return;
    }
    int64_t base = numbers[0];
    bool rising = true;
    for (size_t i = 1; i < count; i++) {
        rising &= numbers[i] >= numbers[i - 1];
        base = MIN(base, numbers[i]);
    }
    uint64_t from = (uint64_t)base, bits = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = (uint64_t)numbers[i];
        numbers[i] = (int64_t)(number - from);
        bits |= number - from;
        from = rising ? number : from;
    }
    unsigned planes = 0;
    for (; bits != 0; bits >>= 8) {
        planes++;
    }
    buffer_byte(&writer->pending, planes + (rising ? FORM_RUNNING : 0));
    buffer_varint(&writer->pending, zigzag(base));
    for (unsigned plane = 0; plane < planes; plane++) {
        uint8_t *out = buffer_reserve(&writer->pending, count);
        for (size_t i = 0; i < count; i++) {
            out[i] = (uint8_t)((uint64_t)numbers[i] >> (8 * plane));
        }
        writer->pending.size += count;
        end_run(writer);
    }
}

/* Sets `units` to the real times 10^places, and returns whether that gives the same bits back. */
static bool scale(int64_t bits, unsigned places, int64_t *units)
{
    Value value = {.integer = bits};
    double scaled = value.real * powers_of_ten[places];
    if (!(fabs(scaled) < 0x1p52)) {
        return false;
    }
    *units = (int64_t)(scaled + (scaled < 0 ? -0.5 : 0.5));
    value.real = (double)*units / powers_of_ten[places];
    return value.integer == bits;
}

/* Most reals in business data are short decimals, which are far smaller as integers. */
static void write_reals(BlockWriter *writer, Buffer *part)
{
    const int64_t *bits = (const int64_t *)(void *)part->data;
    size_t count = part->size / sizeof(int64_t);
    if (count == 0) {
        return;
    }
    g_auto(Buffer) scaled = {g_malloc(part->size), part->size, part->size};
    int64_t *units = (int64_t *)(void *)scaled.data;
    for (unsigned places = 0; places <= PLACES_MAX; places++) {
        size_t done = 0;
        while (done < count && scale(bits[done], places, &units[done])) {
            done++;
        }
        if (done == count) {
            buffer_byte(&writer->pending, places);
            write_numbers(writer, &scaled);
            return;
        }
    }
    buffer_byte(&writer->pending, REALS_AS_BITS);
    write_numbers(writer, part);
}

static void write_column(BlockWriter *writer, ColumnParts *parts)
{
    const uint8_t *types = parts->types.data;
    if (memcmp(types, types + 1, writer->rows - 1) == 0) {
        buffer_byte(&writer->pending, types[0]);
    } else {
        buffer_byte(&writer->pending, TYPES_MIXED);
        buffer_add(&writer->pending, types, writer->rows);
        end_run(writer);
    }
    write_numbers(writer, &parts->integers);
    write_reals(writer, &parts->reals);
    write_numbers(writer, &parts->sizes);
    if (parts->bytes.size < OWN_TABLE_BYTES) {
        buffer_add(&writer->pending, parts->bytes.data, parts->bytes.size);
    } else {
        compress(writer, buffer_slice(&writer->pending), ZSTD_e_flush);
        writer->pending.size = 0;
        compress(writer, buffer_slice(&parts->bytes), ZSTD_e_flush);
    }
}

Slice block_writer_finish(BlockWriter *writer, uint64_t label)
{
    if (writer->zstd == NULL) {
        writer->zstd = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
        ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
    }
    writer->encoded.size = writer->pending.size = writer->plain_bytes = 0;
    buffer_varint(&writer->pending, label);
    buffer_varint(&writer->pending, writer->rows);
    buffer_varint(&writer->pending, (uint64_t)writer->width);
    for (int i = 0; writer->rows > 0 && i < writer->width; i++) {
        write_column(writer, &writer->columns[i]);
    }
    compress(writer, buffer_slice(&writer->pending), ZSTD_e_end);
    if (MAX(writer->plain_bytes, writer->encoded.size) > BLOCK_BYTES_MAX) {
        fault_set(writer->fault, "make the row smaller, or exclude its largest column",
                  "a row's old and new values together are over the limit of %d MB",
                  BLOCK_BYTES_MAX / 1000000);
    }
    release_columns(writer);
    writer->rows = writer->used_bytes = 0;
    return buffer_slice(&writer->encoded);
}
