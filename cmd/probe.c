#include "base/io/file.h"
#include "base/io/output.h"
#include "command.h"
#include "gate/removal.h"
#include "probe_options.h"
#include "record/perf_command.h"
#include "record/sampling/leftovers.h"

enum {
    OPTION_EXE = 256,
    OPTION_DRY_RUN,
    OPTION_LIST,
    OPTION_REMOVE
};

struct arguments {
    int action; /* the key of the option that chose it */
    int32_t pid;
    const char *executable;
    bool is_dry_run;
    struct probe_choices probes;
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "What to do (choose one):", 1},
    {"pid", 'p', "N", 0, "install probes for this running process", 0},
    {"exe", OPTION_EXE, "FILE", 0, "install probes for a program that is yet to start", 0},
    {"list", OPTION_LIST, NULL, 0, "list the probes that perf-leak has installed", 0},
    {"remove", OPTION_REMOVE, NULL, 0, "remove those probes, and no others", 0},
    {NULL, 0, NULL, 0, "When installing:", 2},
    {"dry-run", OPTION_DRY_RUN, NULL, 0, "print the probes instead of installing them", 0},
    {0},
};

static void check_combination(const struct argp_state *state, const struct arguments *arguments)
{
    const struct probe_request *request = &arguments->probes.request;
    bool has_details = arguments->is_dry_run || request->sets.count || request->pairs.count ||
                       request->mark || request->allocator;
    if (!arguments->action)
        argp_error(state, "one of --pid, --exe, --list and --remove is needed");
    if (has_details && !arguments->pid && !arguments->executable)
        argp_error(state, "--list and --remove take no other options");
}

static void take_option(void *context, int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = context;
    switch (key) {
    case 'p':
    case OPTION_EXE:
    case OPTION_LIST:
    case OPTION_REMOVE:
        if (key == 'p')
            option_pid(state, value, &arguments->pid);
        if (arguments->action)
            argp_error(state, "only one of --pid, --exe, --list and --remove may be given");
        arguments->action = key;
        arguments->executable = key == OPTION_EXE ? value : NULL;
        break;
    case OPTION_DRY_RUN:
        arguments->is_dry_run = true;
        break;
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->probes;
        break;
    case ARGP_KEY_END:
        check_combination(state, arguments);
        break;
    }
}

static const struct syntax syntax = {
    .options = options,
    .take = take_option,
    .children = (const struct argp_child[]){{&probe_options, 0, "What to trace:", 3}, {0}},
    .doc = "Install probes, and print the `perf record` command that records them."
           "\vExamples:\n"
           "  eval \"$(perf-leak probe --pid 4711) -- sleep 10\"\n"
           "  eval \"$(perf-leak probe --exe ./server) -- ./server\"\n"
           "  perf-leak probe --remove",
};

static struct error *install(const struct arguments *arguments, FILE *out)
{
    CLEANUP(target_deinit) struct target target;
    TRY(arguments->pid ? target_from_pid(&target, arguments->pid)
                       : target_from_command(&target, arguments->executable));
    CLEANUP(plan_deinit) struct plan plan;
    TRY(plan_aloud(&plan, &target, &arguments->probes.request));
    struct probe_group group;
    TRY(group_for_plan(&plan, GROUP_KEPT, &group));
    if (arguments->is_dry_run) {
        uprobes_print_plan(out, &plan, &group);
        return NULL;
    }

    AUTO_FREE pid_array pids = target_pids(&target);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    TRY(clear_leftovers(&pids, &warnings));
    say_warnings(&warnings);
    TRY(uprobes_install(&plan, &group));
    say("the probes are in group %s; they fit only this build of the files, and `perf-leak probe "
        "--remove` removes them",
        group.name);
    AUTO_FREE char *command = perf_record_command(&plan, &group, arguments->pid);
    fprintf(out, "%s\n", command);
    return NULL;
}

static struct error *remove_all(void)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    size_t restored = sweep_gates(uprobes_owner(), &warnings);
    say_warnings(&warnings);
    if (restored > 0)
        say("restored the code of %zu sampled process%s", restored, restored == 1 ? "" : "es");
    size_t removed;
    struct error *error = uprobes_remove_all(&removed);
    say("removed %zu probe%s", removed, plural(removed));
    return error ?: warnings.messages.count > 0 ? error_new("not all code was restored") : NULL;
}

static struct error *act(const struct arguments *arguments, FILE *out)
{
    if (!arguments->is_dry_run)
        TRY(uprobes_check());
    if (arguments->action == OPTION_REMOVE)
        return remove_all();
    return arguments->action == OPTION_LIST ? uprobes_print_installed(out)
                                            : install(arguments, out);
}

int run_probe(int argc, char **argv)
{
    struct arguments arguments = {0};
    parse_command_line(&syntax, argc, argv, &arguments);
    allow_many_descriptors();

    struct output output;
    struct error *error =
        output_open(&output, NULL) ?: output_close(&output, act(&arguments, output.stream));
    probe_request_deinit(&arguments.probes.request);
    return conclude(error);
}
