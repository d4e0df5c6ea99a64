#include "base/io/output.h"
#include "command.h"
#include "read_trace.h"
#include "report/text/block_log_text.h"
#include "report/words/sampling_words.h"

struct arguments {
    struct trace_source trace;
    struct replay_options replay;
    struct block_choice filter;
};

enum {
    OPTION_SIZE = 256,
    OPTION_ADDRESS,
    OPTION_SITE
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "Which blocks (choose one):", 1},
    {"size", OPTION_SIZE, "N", 0, "those of exactly N bytes", 0},
    {"address", OPTION_ADDRESS, "A", 0, "those at this address, or with this handle", 0},
    {"site", OPTION_SITE, "ID", 0, "those of the site that `analyze` gave this id", 0},
    {NULL, 0, NULL, 0, "As for analyze:", 2},
    {"pid", 'p', "N", 0, "only those of this process", 0},
    {"resource", OPTION_RESOURCE, "NAME", 0, "the resource to follow, if not the heap", 0},
    {"symfs", OPTION_SYMFS, "DIR", 0, "look for the traced files under DIR", 0},
    {0},
};

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    struct block_choice *filter = &arguments->filter;
    switch (key) {
    case OPTION_SIZE:
        warn_if_repeated("--size", filter->has_size);
        filter->has_size = true;
        filter->size = option_number(state, "--size", value);
        break;
    case OPTION_ADDRESS:
        warn_if_repeated("--address", filter->has_address);
        filter->has_address = true;
        filter->address = option_number(state, "--address", value);
        break;
    case OPTION_SITE:
        if (!is_site_id(value))
            argp_error(state, "--site needs an id of 8 or 16 hex digits, not `%s`", value);
        option_text("--site", value, &filter->site);
        break;
    case ARGP_KEY_ARGS:
        arguments->trace = named_trace(state);
        break;
    case ARGP_KEY_END:
        if (filter->has_size + filter->has_address + (filter->site != NULL) != 1)
            argp_error(state, "choose the blocks with one of --size, --address and --site");
        break;
    default:
        take_replay_option(&arguments->replay, key, value, state);
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .operands = "[TRACE...]",
    .doc = "Print the life of chosen blocks: each allocation, realloc and free, with its stack "
           "and the number still held."
           "\vExamples:\n"
           "  perf-leak follow perf.data --size 52\n"
           "  perf-leak follow perf.data --site 9f3a61c2 | less",
};

static struct error *print(struct block_log *log, struct replay *replay)
{
    struct output output;
    TRY(output_open(&output, NULL));
    write_block_log(output.stream, log);
    struct error *error = output_close(&output, NULL);
    /* Only now is it known which modules were needed. */
    modules_report_problems(&replay->modules, &replay->warnings);
    say_warnings(&replay->warnings);
    if (sampling_is_on(&replay->chosen->ledger.sampling)) {
        AUTO_FREE char *choice = describe_sampling(&replay->sampling);
        say("warning: the trace has %s, and the counts are of those alone", choice);
    }
    return error;
}

static struct error *follow(struct arguments *arguments)
{
    CLEANUP(replay_deinit) struct replay replay;
    CLEANUP(block_log_deinit) struct block_log log;
    arguments->replay.observer = block_log_init(&log, &replay, arguments->filter);
    TRY(read_trace(&replay, arguments->trace, &arguments->replay));
    block_log_finish(&log);
    return print(&log, &replay);
}

int run_follow(int argc, char **argv)
{
    struct arguments arguments = {.trace = default_trace()};
    parse_command_line(&syntax, argc, argv, &arguments);
    return conclude(follow(&arguments));
}
