#include "probe_options.h"

#include "command.h"
#include "probeset/probe_set.h"

enum {
    OPTION_PROBES = 512,
    OPTION_PAIR,
    OPTION_MARK,
    OPTION_ALLOCATOR,
    OPTION_RISK_CRASH,
    OPTION_FORCE
};

static const struct argp_option options[] = {
    {"probes", OPTION_PROBES, "NAME|FILE", 0,
     "a probe set: heap (the default), mmap, fd, or a JSON file; may be repeated", 0},
    {"pair", OPTION_PAIR, "ACQUIRE:RELEASE", 0,
     "count the handles that one function returns and another takes; may be repeated", 0},
    {"mark", OPTION_MARK, "FUNCTION", 0, "count each call of FUNCTION as one cycle of work", 0},
    {"allocator", OPTION_ALLOCATOR, "NAME[:PREFIX]", 0,
     "glibc, musl, jemalloc, tcmalloc, mimalloc or a file's name, instead of the one found", 0},
    {"risk-crash", OPTION_RISK_CRASH, NULL, 0,
     "go on even where a return probe may kill the target", 0},
    {"force", OPTION_FORCE, NULL, 0, "lift all the guards at once, which is unsafe", 0},
    {0},
};

static void check_pair(const struct argp_state *state, const char *pair)
{
    CLEANUP(probe_set_deinit) struct probe_set set;
    usage_check(state, probe_set_from_pair(&set, pair));
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct probe_choices *choices = state->input;
    struct probe_request *request = &choices->request;
    switch (key) {
    case OPTION_PROBES:
        ARRAY_PUSH(&request->sets, value);
        break;
    case OPTION_PAIR:
        check_pair(state, value);
        ARRAY_PUSH(&request->pairs, value);
        break;
    case OPTION_MARK:
        if (request->mark)
            argp_error(state, "--mark may be given once");
        request->mark = value;
        break;
    case OPTION_ALLOCATOR:
        option_text("--allocator", value, &request->allocator);
        break;
    case OPTION_RISK_CRASH:
    case OPTION_FORCE:
        request->risks_crash = true;
        choices->has_force |= key == OPTION_FORCE;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp probe_options = {.options = options, .parser = parse_option};

void probe_request_deinit(struct probe_request *request)
{
    ARRAY_FREE(&request->sets);
    ARRAY_FREE(&request->pairs);
}

struct error *find_target(struct target *target, struct service *service, char *const *command)
{
    if (command)
        return target_from_command(target, command[0]);
    *target = (struct target){0};
    TRY(service_open(service));
    AUTO_FREE pid_array pids = service_list(service);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    TRY(target_from_pids(target, &pids, &warnings));
    say_warnings(&warnings);
    return NULL;
}

struct error *plan_aloud(struct plan *plan, struct target *target,
                         const struct probe_request *request)
{
    TRY(plan_probes(plan, target, request));
    ARRAY_FOR_EACH(note, &plan->notes.messages)
        say("%s", *note);
    say_warnings(&plan->warnings);
    return NULL;
}
