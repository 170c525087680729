#include "support.h"
#include "wire/block.h"

#include <zstd.h>

typedef struct {
    int rows, width;
    Value cells[300 * 8];
} Grid;

/* Columns of one type, of rising integers and of mixed types each take their own path. */
static Slice encode_random_grid(BlockWriter *writer, Grid *grid, GRand *random, int rows_max)
{
    grid->rows = g_rand_int_range(random, 1, rows_max + 1);
    grid->width = g_rand_int_range(random, 1, 9);
    for (int column = 0; column < grid->width; column++) {
        int style = g_rand_int_range(random, 0, VALUE_BLOB + 4);
        int64_t rising = g_rand_int_range(random, -1000, 1000);
        for (int row = 0; row < grid->rows; row++) {
            rising += g_rand_int_range(random, 0, 300);
            grid->cells[row * grid->width + column] =
                style == VALUE_BLOB + 1
                    ? value_integer(rising)
                    : random_value(random, style <= VALUE_BLOB ? 1U << style : ~0U);
        }
    }
    for (int row = 0; row < grid->rows; row++) {
        block_writer_add(writer, &grid->cells[row * grid->width], grid->width);
    }
    return block_writer_finish(writer, (uint64_t)grid->rows << 50);
}

static void assert_block_is(const Block *block, const Grid *grid)
{
    g_assert_cmpuint(block->label, ==, (uint64_t)grid->rows << 50);
    g_assert_cmpuint(block->rows, ==, grid->rows);
    g_assert_cmpint(block->width, ==, grid->width);
    assert_same_values(block->cells, grid->cells, grid->rows * grid->width);
}

static bool is_refused(Block *block, Slice encoded)
{
    Fault fault = {0};
    bool refused = !block_read(block, encoded, &fault);
    g_assert_true(refused != fault_ok(&fault));
    g_assert_true(!refused || block->rows == 0);
    fault_clear(&fault);
    return refused;
}

/* Puts `plain` in a sound zstd frame, so that the damage gets past the checksum. */
static bool is_plain_refused(Block *block, Slice plain)
{
    g_auto(Buffer) packed = {0};
    size_t room = ZSTD_compressBound(plain.size);
    packed.size = ZSTD_compress(buffer_reserve(&packed, room), room, plain.data, plain.size, 1);
    return is_refused(block, buffer_slice(&packed));
}

static void test_values_keep_their_type_and_bytes(void)
{
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(SIZE_MAX, &fault);
    g_auto(Block) block = {0};
    g_autofree Grid *grid = g_new(Grid, 1);
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Slice encoded = encode_random_grid(writer, grid, random, seed % 2 == 0 ? 4 : 300);
        g_assert_true(block_read(&block, encoded, &fault));
        assert_block_is(&block, grid);
    }
}

static void test_a_value_larger_than_the_limit_travels_whole(void)
{
    enum {
        SIZE = 3 << 20
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree guint32 *words = g_malloc(SIZE);
    for (size_t i = 0; i < SIZE / sizeof *words; i++) {
        words[i] = g_rand_int(random);
    }
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(1000, &fault);
    Value row[] = {value_integer(1), value_blob((Slice){(const uint8_t *)words, SIZE})};
    g_assert_true(block_writer_add(writer, row, 2));
    g_auto(Block) block = {0};
    g_assert_true(block_read(&block, block_writer_finish(writer, 0), &fault));
    assert_same_values(block.cells, row, 2);
}

static void test_a_block_is_full_before_its_reader_would_refuse_it(void)
{
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(SIZE_MAX, &fault);
    Value row[1000] = {0};
    while (!block_writer_add(writer, row, G_N_ELEMENTS(row))) {
    }
    size_t rows = block_writer_rows(writer);
    g_auto(Block) block = {0};
    g_assert_true(block_read(&block, block_writer_finish(writer, 0), &fault));
    g_assert_cmpuint(block.rows, ==, rows);
    g_assert_cmpuint(block_writer_rows(writer), ==, 0);
}

static void test_consecutive_keys_and_prices_take_little_room(void)
{
    enum {
        ROWS = 10000
    };
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(SIZE_MAX, &fault);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < ROWS; i++) {
        Value row[] = {value_integer(5000000000 + i),
                       value_real(g_rand_int_range(random, 0, 60000) / 100.0)};
        block_writer_add(writer, row, 2);
    }
    g_assert_cmpuint(block_writer_finish(writer, 0).size, <, ROWS * 2 + 200);
}

static void test_a_cut_or_lengthened_block_is_refused(void)
{
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(SIZE_MAX, &fault);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree Grid *grid = g_new(Grid, 1);
    g_auto(Block) block = {0};
    Slice encoded = encode_random_grid(writer, grid, random, 30);
    for (size_t size = 0; size < encoded.size; size++) {
        g_assert_true(is_refused(&block, (Slice){encoded.data, size}));
    }
    g_auto(Buffer) longer = {0};
    buffer_add(&longer, encoded.data, encoded.size);
    buffer_byte(&longer, 0);
    g_assert_true(is_refused(&block, buffer_slice(&longer)));
    g_assert_false(is_refused(&block, encoded));
}

static void test_a_flipped_bit_never_yields_other_values(void)
{
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(SIZE_MAX, &fault);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autofree Grid *grid = g_new(Grid, 1);
    g_auto(Block) block = {0};
    Slice encoded = encode_random_grid(writer, grid, random, 20);
    g_autofree uint8_t *bytes = g_memdup2(encoded.data, encoded.size);
    for (size_t bit = 0; bit < 8 * encoded.size; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        if (!is_refused(&block, (Slice){bytes, encoded.size})) {
            assert_block_is(&block, grid);
        }
        bytes[bit / 8] ^= 1U << bit % 8;
    }
}

static void assert_cells_are_inside(const Block *block)
{
    for (size_t i = 0; i < block->rows * (size_t)block->width; i++) {
        const Value *cell = &block->cells[i];
        g_assert_cmpint(cell->type, <=, VALUE_BLOB);
        g_assert_true(!value_has_bytes(cell) ||
                      (cell->bytes >= block->bytes.data &&
                       cell->bytes + cell->size <= block->bytes.data + block->bytes.size));
    }
}

static void test_damage_under_a_good_checksum_stays_in_bounds(void)
{
    Fault fault = {0};
    g_autoptr(BlockWriter) writer = block_writer_new(SIZE_MAX, &fault);
    g_autofree Grid *grid = g_new(Grid, 1);
    g_auto(Block) sound = {0};
    g_auto(Block) block = {0};
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_assert_true(block_read(&sound, encode_random_grid(writer, grid, random, 6), &fault));
        Buffer *plain = &sound.bytes;
        size_t cut = (size_t)g_rand_int_range(random, 0, (int)plain->size);
        g_assert_true(is_plain_refused(&block, (Slice){plain->data, cut}));
        for (int i = 0; i < 8; i++) {
            uint8_t *byte = &plain->data[g_rand_int_range(random, 0, (int)plain->size)];
            uint8_t original = *byte;
            *byte = (uint8_t)g_rand_int(random);
            if (!is_plain_refused(&block, buffer_slice(plain))) {
                assert_cells_are_inside(&block);
            }
            *byte = original;
        }
    }
}

static void test_impossible_dimensions_are_refused_before_allocating(void)
{
    static const uint64_t dimensions[][2] = {
        {BLOCK_CELLS_MAX + 1, 1},
        {1, BLOCK_WIDTH_MAX + 1},
        {BLOCK_CELLS_MAX, 2},
        {UINT64_C(1) << 32, UINT64_C(1) << 32},
        {5, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(dimensions); i++) {
        g_auto(Buffer) plain = {0};
        buffer_varint(&plain, 0);
        buffer_varint(&plain, dimensions[i][0]);
        buffer_varint(&plain, dimensions[i][1]);
        g_auto(Block) block = {0};
        g_assert_true(is_plain_refused(&block, buffer_slice(&plain)));
        g_assert_null(block.cells);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(test_values_keep_their_type_and_bytes);
    ADD_TEST(test_a_value_larger_than_the_limit_travels_whole);
    ADD_TEST(test_a_block_is_full_before_its_reader_would_refuse_it);
    ADD_TEST(test_consecutive_keys_and_prices_take_little_room);
    ADD_TEST(test_a_cut_or_lengthened_block_is_refused);
    ADD_TEST(test_a_flipped_bit_never_yields_other_values);
    ADD_TEST(test_damage_under_a_good_checksum_stays_in_bounds);
    ADD_TEST(test_impossible_dimensions_are_refused_before_allocating);
    return g_test_run();
}
