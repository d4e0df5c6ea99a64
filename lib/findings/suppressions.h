/* Rules that hide known sites, read from LeakSanitizer's and Valgrind's files as they are. */
#pragma once

#include "base/error.h"
#include "symbols/symbolizer.h"

enum pattern_kind {
    PATTERN_ANYWHERE, /* LeakSanitizer's: in the function, file or module of any frame */
    PATTERN_FUNCTION, /* the rest are Valgrind's, one for each frame from the allocator up */
    PATTERN_OBJECT,
    PATTERN_SOURCE,
    PATTERN_ANY_FRAMES,
};

struct pattern {
    enum pattern_kind kind;
    char *text;
    uint64_t line;   /* for PATTERN_SOURCE; 0 for any */
    char *demangled; /* for a mangled PATTERN_FUNCTION, since text has only readable names */
};

/* What a scan found for a block. */
enum fate {
    FATE_UNKNOWN,
    FATE_REACHABLE,
    FATE_LOST,
    FATE_COUNT
};

struct suppression {
    char *name;
    const char *path; /* as it was given to suppressions_read */
    size_t line;
    ARRAY(struct pattern) patterns;
    bool skips[FATE_COUNT]; /* by Valgrind's match-leak-kinds */
};

/* All zeros is empty. */
struct suppressions {
    ARRAY(struct suppression) rules;
};

/* Adds the file's rules for leaks, and passes over those for other errors. */
struct error *suppressions_read(struct suppressions *suppressions, const char *path) MUST_CHECK;
void suppressions_deinit(struct suppressions *suppressions);

/* The first rule for that fate that matches the backtrace, or NULL. */
const struct suppression *suppressions_match(const struct suppressions *suppressions,
                                             const location_array *locations, enum fate fate);
