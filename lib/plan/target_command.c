/* The files that a program would load if it were started now, in this environment. */
#include "base/io/file.h"
#include "base/span.h"
#include "base/text.h"
#include "base/units.h"
#include "plan/target.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_SCRIPT_DEPTH = 4
};

static char *search_path(const char *command)
{
    if (strchr(command, '/'))
        return must_strdup(command);
    for (struct span folders = span_of(getenv("PATH") ?: "/bin:/usr/bin");
         !span_is_empty(folders);) {
        struct span folder = span_take_until(&folders, ':');
        char *path = must_format("%.*s%s/%s", SPAN_ARGUMENTS(folder),
                                 span_is_empty(folder) ? "." : "", command);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return must_strdup(command);
}

/* The command that a script's first line names, or NULL if it is no script. */
static char *script_interpreter(int descriptor)
{
    char start[256];
    ssize_t size = pread(descriptor, start, sizeof start, 0);
    struct span text = {start, start + MAX(size, 0)};
    struct span line = span_take_until(&text, '\n');
    if (!span_drop_prefix(&line, "#!"))
        return NULL;
    struct span word = span_take_word(&line);
    if (span_ends_with(word, "/env"))
        do
            word = span_take_word(&line);
        while (span_starts_with(word, "-") || span_find(word, "="));
    return span_copy(word);
}

static struct error *add_executable(struct target *target, const char *command)
{
    AUTO_FREE char *path = search_path(command);
    for (int depth = 0; depth <= MAX_SCRIPT_DEPTH; depth++) {
        int descriptor = open_regular_file(path);
        if (descriptor < 0)
            return error_from_errno("cannot open %s", path);
        AUTO_FREE char *interpreter = script_interpreter(descriptor);
        if (!interpreter) {
            AUTO_FREE char *real = realpath(path, NULL);
            return target_add(target, real ?: path, descriptor)
                       ? NULL
                       : error_new("%s is not an %s program", path, arch_host()->name);
        }
        close(descriptor);
        free(path);
        path = search_path(interpreter);
    }
    return error_new("%s: too many levels of scripts", command);
}

/* Asks the dynamic linker itself, as ldd does: only it knows every rule of its search. */
static struct error *list_libraries(const char *linker, const char *executable, char **listing)
{
    struct stat status;
    if (stat(linker, &status) != 0)
        return error_from_errno("its dynamic linker, %s", linker);
    bool is_trusted = (status.st_uid == 0 || status.st_uid == geteuid()) &&
                      !(status.st_mode & S_IWOTH) && starts_with(path_basename(linker), "ld");
    if (!is_trusted)
        return error_new("its dynamic linker, %s, is not one that is safe to run; start the "
                         "program and use --pid",
                         linker);

    AUTO_CLOSE int output = memfd_create("libraries", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    const char *arguments[] = {linker, "--list", executable, NULL};
    pid_t child;
    int outcome = posix_spawn(&child, linker, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (outcome != 0 || waitpid(child, &outcome, 0) < 0 || outcome != 0)
        return error_new("%s cannot load its libraries", linker);

    AUTO_FREE char *path = must_format("/proc/self/fd/%d", output);
    return read_file(path, MIB, listing, NULL);
}

/* "name => path (0xaddress)" or "path (0xaddress)" */
static void add_listed_library(struct target *target, struct span line)
{
    const char *arrow = span_find(line, " => ");
    const char *address = memrchr(line.at, '(', span_length(line));
    if (!address || (arrow && arrow + strlen(" => ") > address))
        return;
    struct span name = span_trim((struct span){arrow ? arrow + strlen(" => ") : line.at, address});
    AUTO_FREE char *path = span_copy(name);
    AUTO_FREE char *real = strchr(path, '/') ? realpath(path, NULL) : NULL;
    if (real)
        target_add(target, real, open_regular_file(real));
}

struct error *target_from_command(struct target *target, const char *command)
{
    *target = (struct target){0};
    TRY(add_executable(target, command));
    const struct binary *executable = target->binaries.items[0];
    const char *linker = binary_interpreter(executable);
    if (!linker)
        return NULL;

    AUTO_FREE char *listing = NULL;
    struct error *error = list_libraries(linker, executable->path, &listing);
    if (!listing)
        return error_wrap(error, "%s", executable->path);
    struct span lines = span_of(listing);
    /* musl lists itself first, though it comes last in the search. */
    struct span first = strstr(linker, "musl") ? span_take_until(&lines, '\n') : span_of("");
    while (!span_is_empty(lines))
        add_listed_library(target, span_take_until(&lines, '\n'));
    add_listed_library(target, first);
    return NULL;
}
