#include "model/nearest.h"

#include <glib.h>
#include <string.h>

enum {
    COMPARED_BYTES_MAX = 64,
};

/* Levenshtein's distance, ignoring case. */
static size_t distance(const char *left, const char *right)
{
    size_t width = strnlen(right, COMPARED_BYTES_MAX), row[COMPARED_BYTES_MAX + 1];
    for (size_t j = 0; j <= width; j++) {
        row[j] = j;
    }
    for (size_t i = 0; i < COMPARED_BYTES_MAX && left[i] != '\0'; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replace = diagonal + (g_ascii_tolower(left[i]) != g_ascii_tolower(right[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

const char *nearest_word(const char *typed, const char *const *words)
{
    const char *nearest = NULL;
    size_t least = G_MAXSIZE;
    for (; *words != NULL; words++) {
        size_t edits = distance(typed, *words);
        if (edits < least) {
            least = edits;
            nearest = *words;
        }
    }
    return nearest;
}
