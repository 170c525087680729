/* Suggestions for a mistyped name. */
#pragma once

/* The word of a NULL-terminated list that is closest to `typed`, or NULL if the list is empty. */
const char *nearest_word(const char *typed, const char *const *words);
