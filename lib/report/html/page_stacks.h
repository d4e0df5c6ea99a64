/* Backtraces in the HTML report's data: each is a list of indexes into one table of frames. */
#pragma once

#include "base/intern.h"
#include "findings/findings.h"

#include <jansson.h>

struct page_frames {
    json_t *list;
    struct string_set known;
    size_t size; /* of the list, in the page */
};

/* Sets "stack", "folds", "library", "owner", "isUnder" and "types". */
void page_add_description(struct page_frames *frames, json_t *described,
                          const struct site_description *description);
