/* Suggestions for a mistyped name. */
#pragma once

#include <stddef.h>

/* Counts insertions, deletions, replacements and swaps of neighbours, ignoring case. */
size_t word_distance(const char *typed, const char *word);

/* The word of a NULL-terminated list that is closest to `typed`, or NULL if the list is empty. */
const char *nearest_word(const char *typed, const char *const *words);
