#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct error *error_new(const char *format, ...)
{
    struct error *error = must_alloc(1, sizeof *error);
    va_list arguments;
    va_start(arguments, format);
    error->message = must_vformat(format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *context = must_vformat(format, arguments);
    va_end(arguments);

    struct error *error = error_new("%s: %s", context, strerror(code));
    error->code = code;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *context = must_vformat(format, arguments);
    va_end(arguments);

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
    va_list arguments;
    va_start(arguments, format);
    ARRAY_PUSH(&warnings->messages, must_vformat(format, arguments));
    va_end(arguments);
}

void warnings_add_all(struct warnings *warnings, const struct warnings *more)
{
    ARRAY_FOR_EACH(message, &more->messages)
        warnings_add(warnings, "%s", *message);
}

void warnings_deinit(struct warnings *warnings)
{
    ARRAY_FOR_EACH(message, &warnings->messages)
        free(*message);
    ARRAY_FREE(&warnings->messages);
}
