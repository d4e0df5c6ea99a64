/* The one way to fail: return a `struct error *`, which is NULL on success, and put results in
 * trailing out-parameters. A message names the cause, its position and, if any, the remedy.
 * What is wrong but need not stop the work goes on a list of warnings instead. */
#pragma once

#include "base/array.h"

struct error {
    char *message;
    int code; /* errno, or 0 */
};

struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
/* Adds the text of the current errno. */
struct error *error_from_errno(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;
/* Puts "context: " before the message. Passes NULL through. */
struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3) MUST_CHECK;
/* Returns the first that is an error, and frees the other. */
struct error *error_first(struct error *first, struct error *second) MUST_CHECK;
void error_free(struct error *error);

#define TRY(call)                      \
    do {                               \
        struct error *tried_ = (call); \
        if (UNLIKELY(tried_))          \
            return tried_;             \
    } while (0)

struct warnings {
    ARRAY(char *) messages;
};

void warnings_add(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2, 3);
void warnings_add_all(struct warnings *warnings, const struct warnings *more);
void warnings_deinit(struct warnings *warnings);
