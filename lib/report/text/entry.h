/* One site, or one group of them, as text: a line of figures, the evidence and the stack. */
#pragma once

#include "findings/findings.h"
#include "report/text/style.h"

struct entry_writer {
    FILE *out;
    struct style style;
    const struct findings *findings;
};

void write_entry(const struct entry_writer *writer, const struct finding *group, size_t rank,
                 size_t max_frames);
