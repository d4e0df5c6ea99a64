/* Names in a trace are somebody else's text. These make them harmless; the caller frees the result.
 */
#pragma once

#include "base/memory.h"

/* Valid UTF-8 without control characters: each offending byte becomes \xNN. */
char *text_printable(const char *text) NEVER_NULL;
/* One shell word. */
char *text_shell_quoted(const char *text) NEVER_NULL;

/* Points into `path`. */
const char *path_basename(const char *path);
bool starts_with(const char *text, const char *prefix);
/* Whether `text` matches one of the shell patterns in a list that ends with NULL. */
bool matches_any(const char *text, const char *const *patterns);
