/* SplitMix64: the same numbers for a seed on every platform and GLib version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Random;

static inline uint64_t random_next(Random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = random->state;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Returns 0 when `limit` is 0. */
static inline unsigned random_below(Random *random, unsigned limit)
{
    uint64_t bits = random_next(random);
    return limit == 0 ? 0 : (unsigned)(bits % limit);
}

static inline bool random_percent(Random *random, unsigned percent)
{
    return random_below(random, 100) < percent;
}

/* Returns a generator whose use does not disturb `random`. */
static inline Random random_split(Random *random)
{
    return (Random){random_next(random)};
}
