/* The program to be probed: its files, in the order in which the dynamic linker looks up symbols.
 *
 * A target of several processes has one member for each, which is a target too. It has the files
 * of them all, and they borrow those. */
#pragma once

#include "plan/binary.h"
#include "process/proc.h"

struct target {
    int32_t pid; /* 0 for a program that is not running yet; of several, the first */
    ARRAY(struct binary *) binaries; /* the executable first */
    ARRAY(struct target) members;    /* none if it is one process */
    pid_array left_out;              /* those that could not be members */
    struct target *whole;            /* of a member */
};

/* These leave a target that needs target_deinit, whatever the outcome. */
struct error *target_from_pid(struct target *target, int32_t pid) MUST_CHECK;
/* Of several, one that cannot be read is left out with a warning. It must not be moved. */
struct error *target_from_pids(struct target *target, const pid_array *pids,
                               struct warnings *warnings) MUST_CHECK;
/* Searches PATH as exec does, and goes from a script to its interpreter. */
struct error *target_from_command(struct target *target, const char *command) MUST_CHECK;
void target_deinit(struct target *target);

/* Its members, or else itself alone. */
#define TARGET_FOR_EACH_PROCESS(process, target)                                                  \
    for (__auto_type(process) = (target)->members.items ?: (target);                              \
         (process) < ((target)->members.items ? (target)->members.items + (target)->members.count \
                                              : (target) + 1);                                    \
         (process)++)

/* Frees a member, which the caller then takes off the list. */
void target_leave_out(struct target *member, const char *reason, struct warnings *warnings);
/* Returns false instead if it has ended, which is then the real reason. */
bool warn_of_left_out(int32_t pid, const char *reason, struct warnings *warnings);
/* Those of TARGET_FOR_EACH_PROCESS. */
pid_array target_pids(const struct target *target);

/* The binary that is this very file, or NULL. */
struct binary *target_binary_of(const struct target *target, int descriptor);
/* Takes the descriptor. Returns the file's binary, whether new or not; NULL if it is not code. */
struct binary *target_add(struct target *target, const char *path, int descriptor);

/* `pattern` is a shell pattern for the whole path if it has a slash, and else for the file name. */
bool binary_matches(const struct binary *binary, const char *pattern);

struct definition {
    struct binary *binary;
    uint64_t address;
    const char *indirect_name; /* NULL unless it is an IFUNC, which must not be probed */
};

typedef ARRAY(struct definition) definition_array;

/* Adds what calls of that name reach: the executable's own function, and the first that is
 * exported. `only` limits the search to one binary. */
void target_find(const struct target *target, const struct binary *only, const char *name,
                 definition_array *found);
/* Adds any function of that name, static or C++, looking in debug files too. */
void target_search(const struct target *target, const struct binary *only, const char *name,
                   definition_array *found);
