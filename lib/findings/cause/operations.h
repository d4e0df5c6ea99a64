/* Finds the findings that are parts of one operation, such as the object, its name and its buffer
 * that one function loses together. They meet in a function that is not a loop, and their blocks
 * are born together. Two leaks that meet only in an event loop stay apart. */
#pragma once

#include "findings/findings.h"

struct finding_pair {
    const struct finding *one, *other;
};

typedef ARRAY(struct finding_pair) finding_pair_array;

/* Among the leading findings of the list. The caller frees the array. */
finding_pair_array find_operations(const struct findings *findings);

/* If two such calls lead to different functions, the caller has a table of handlers. */
bool is_one_call_by_pointer(const struct findings *findings, const struct location *a,
                            const struct location *b);
