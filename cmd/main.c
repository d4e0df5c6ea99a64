#include "command.h"
#include "config.h"

#include <stdio.h>

const char *argp_program_version = "perf-leak " PERF_LEAK_VERSION;

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"record", run_record, "trace the allocations of a process"},
    {"analyze", run_analyze, "report what a trace shows to be leaking"},
    {"follow", run_follow, "print the life of chosen blocks"},
    {"diff", run_diff, "compare two traces or reports by site"},
    {"watch", run_watch, "see what kind of memory is growing, without probes"},
    {"probe", run_probe, "install probes, for recording with stock perf"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: perf-leak COMMAND [OPTION...]\nFind memory leaks in a running process.\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nRun `perf-leak COMMAND --help` for its options.\n", out);
}

static int run(const struct command *command, int argc, char **argv)
{
    AUTO_FREE char *name = must_format("perf-leak %s", command->name);
    argv[0] = name;
    argp_err_exit_status = STATUS_USAGE;
    return command->run(argc, argv);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_USAGE;
    }
    const char *word = argv[1];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return run(&commands[i], argc - 1, argv + 1);

    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_usage(stdout);
    } else if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts(argp_program_version);
    } else {
        say("`%s` is not a command; see `perf-leak --help`", word);
        return STATUS_USAGE;
    }
    return STATUS_DONE;
}
