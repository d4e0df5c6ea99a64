/* One site, or one group of them, as text: a line of figures, the evidence and the stack. */
#pragma once

#include "findings/groups.h"
#include "report/text/style.h"

struct entry_writer {
    FILE *out;
    struct style style;
    const struct findings *findings;
    const struct groups *groups; /* NULL if each entry is one site */
};

void write_entry(const struct entry_writer *writer, const struct site_group *group, size_t rank,
                 size_t max_frames);
