#include "command.h"

#include "base/text.h"

#include <stdio.h>

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = must_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(message);
    fprintf(stderr, "perf-leak: %s\n", printable);
}

void say_warnings(const struct warnings *warnings)
{
    ARRAY_FOR_EACH(message, &warnings->messages)
        say("warning: %s", *message);
}

int conclude(struct error *error)
{
    if (!error)
        return STATUS_DONE;
    say("%s", error->message);
    error_free(error);
    return STATUS_FAILED;
}

void usage_check(const struct argp_state *state, struct error *error)
{
    if (error)
        argp_error(state, "%s", error->message);
    error_free(error);
}

int32_t option_pid(const struct argp_state *state, const char *text)
{
    uint64_t pid = 0;
    if (!parse_number(text, &pid) || pid == 0 || pid > INT32_MAX)
        argp_error(state, "--pid needs one process id, not `%s`", text);
    return (int32_t)pid;
}

uint64_t option_number(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t number = 0;
    if (!parse_number(text, &number))
        argp_error(state, "%s needs a number, decimal or 0x hex, not `%s`", option, text);
    return number;
}

uint64_t option_positive(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t number = option_number(state, option, text);
    if (number == 0)
        argp_error(state, "%s needs a number above 0", option);
    return number;
}

nanoseconds option_time(const struct argp_state *state, const char *option, const char *text)
{
    nanoseconds time = 0;
    if (!parse_time(text, &time))
        argp_error(state, "%s needs a time such as 10, 250ms, 40s, 5m or 2h, not `%s`", option,
                   text);
    return time;
}
