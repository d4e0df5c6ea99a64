#include "command.h"

#include "base/io/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

struct parsing {
    const struct syntax *syntax;
    void *context;
};

static error_t dispatch(int key, char *value, struct argp_state *state)
{
    const struct parsing *parsing = state->input;
    parsing->syntax->take(parsing->context, key, value, state);
    /* Declining one operand makes argp offer them all, and declining those is a usage error. */
    bool declines = key == ARGP_KEY_ARG || (key == ARGP_KEY_ARGS && !parsing->syntax->operands);
    return declines ? ARGP_ERR_UNKNOWN : 0;
}

void parse_command_line(const struct syntax *syntax, int argc, char **argv, void *context)
{
    struct argp parser = {syntax->options, dispatch, syntax->operands, syntax->doc,
                          .children = syntax->children};
    argp_parse(&parser, argc, argv, syntax->flags, NULL, &(struct parsing){syntax, context});
}

void say(const char *format, ...)
{
    AUTO_FREE char *message = FORMAT_OWN_ARGUMENTS(format);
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

bool can_say_now(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0;
}

void option_pid(const struct argp_state *state, const char *text, int32_t *pid)
{
    uint64_t number = 0;
    if (!parse_number(text, &number) || number == 0 || number > INT32_MAX)
        argp_error(state, "--pid needs one process id, not `%s`", text);
    if (*pid != 0 && *pid != (int32_t)number)
        argp_error(state, "--pid takes one process; run the command once for %d and once for %s",
                   *pid, text);
    *pid = (int32_t)number;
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

uint64_t option_size(const struct argp_state *state, const char *option, const char *text,
                     uint64_t least, uint64_t most)
{
    uint64_t size = 0;
    if (!parse_size(text, &size) || size < least || size > most)
        argp_error(state, "%s needs a size from %s to %s, not `%s`", option,
                   format_bytes((double)least).text, format_bytes((double)most).text, text);
    return size;
}

nanoseconds option_time(const struct argp_state *state, const char *option, const char *text)
{
    nanoseconds time = 0;
    if (!parse_time(text, &time))
        argp_error(state, "%s needs a time such as 10, 250ms, 40s, 5m or 2h, not `%s`", option,
                   text);
    return time;
}

nanoseconds option_period(const struct argp_state *state, const char *option, const char *text)
{
    nanoseconds time = option_time(state, option, text);
    if (time < MILLISECOND)
        argp_error(state, "%s needs at least 1ms", option);
    return time;
}

void warn_if_repeated(const char *option, bool was_given)
{
    if (was_given)
        say("warning: %s was given more than once, and only the last counts", option);
}

void option_text(const char *option, const char *text, const char **value)
{
    warn_if_repeated(option, *value && strcmp(*value, text) != 0);
    *value = text;
}

void option_symfs(const char *text, const char **symfs)
{
    option_text("--symfs", text, symfs);
    AUTO_CLOSE int folder = open(text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        say("warning: --symfs %s: %s; no file will be found there", text, strerror(errno));
}
