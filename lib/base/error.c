#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct error *error_new(const char *format, ...)
{
    struct error *error = must_alloc(1, sizeof *error);
    error->message = FORMAT_OWN_ARGUMENTS(format);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int code = errno;
    AUTO_FREE char *context = FORMAT_OWN_ARGUMENTS(format);
    struct error *error = error_new("%s: %s", context, strerror(code));
    error->code = code;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *context = FORMAT_OWN_ARGUMENTS(format);
    AUTO_FREE char *cause = error->message;
    error->message = must_format("%s: %s", context, cause);
    return error;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    ARRAY_PUSH(&warnings->messages, FORMAT_OWN_ARGUMENTS(format));
}

void warnings_add_all(struct warnings *warnings, const struct warnings *more)
{
    ARRAY_FOR_EACH(message, &more->messages)
        warnings_add(warnings, "%s", *message);
}

void warnings_deinit(struct warnings *warnings)
{
    ARRAY_FREE_EACH(message, &warnings->messages, free(*message));
}
