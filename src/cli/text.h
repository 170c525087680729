/* Makes text from outside safe and short enough for a terminal. Results are UTF-8 in any locale,
 * and the caller owns those that are not const. */
#ifndef SYNCLINE_CLI_TEXT_H
#define SYNCLINE_CLI_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Writes control characters, and bytes that are not UTF-8, as backslash escapes. The ASCII
 * characters in `kept` are spared. */
char *cli_text_escape(const char *text, const char *kept);

/* Puts `size` bytes, which may include NUL, in double quotes, escaped. Past `max_characters`
 * they are cut, and their size is given. */
char *cli_text_quote(const char *text, size_t size, size_t max_characters);

/* The terminal columns that escaped text takes up. */
size_t cli_text_width(const char *text);

/* "s" unless `count` is 1. */
const char *cli_text_plural(int64_t count);

/* Returns `word`, or a stand-in if it could be an address with a password in it. */
const char *cli_text_without_secret(const char *word);

/* A database's address as one would type it in a shell, or "DB" if it could hold a password. */
char *cli_text_address(const char *address);

/* Returns the one of the NULL-terminated `names` that `typed` most resembles, or NULL if none
 * is close. */
const char *cli_text_nearest(const char *typed, char **names);

#endif
