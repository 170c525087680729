#include "model/nearest.h"

#include <glib.h>
#include <string.h>

enum {
    COMPARED_BYTES_MAX = 64,
};

size_t word_distance(const char *typed, const char *word)
{
    size_t rows = strnlen(typed, COMPARED_BYTES_MAX), columns = strnlen(word, COMPARED_BYTES_MAX);
    size_t costs[COMPARED_BYTES_MAX + 1][COMPARED_BYTES_MAX + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                costs[i][j] = i + j;
                continue;
            }
            size_t differs = g_ascii_tolower(typed[i - 1]) != g_ascii_tolower(word[j - 1]);
            size_t skip = MIN(costs[i - 1][j], costs[i][j - 1]) + 1;
            costs[i][j] = MIN(skip, costs[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && typed[i - 1] == word[j - 2] && typed[i - 2] == word[j - 1]) {
                costs[i][j] = MIN(costs[i][j], costs[i - 2][j - 2] + 1);
            }
        }
    }
    return costs[rows][columns];
}

const char *nearest_word(const char *typed, const char *const *words)
{
    const char *nearest = NULL;
    size_t least = G_MAXSIZE;
    for (; *words != NULL; words++) {
        size_t edits = word_distance(typed, *words);
        if (edits < least) {
            least = edits;
            nearest = *words;
        }
    }
    return nearest;
}
