/* What a block's writer and reader must agree on. */
#pragma once

enum {
    TYPES_MIXED = 255,
    REALS_AS_BITS = 255,
    FORM_RUNNING = 16,
    PLACES_MAX = 6,
};

static const double powers_of_ten[PLACES_MAX + 1] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
