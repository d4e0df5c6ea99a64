/* One finding, or one site, as text: a line of figures, the evidence, and where it comes from. */
#pragma once

#include "findings/findings.h"
#include "report/text/style.h"

struct entry_writer {
    FILE *out;
    struct style style;
    const struct findings *findings;
    const pid_array *pids; /* of each finding; NULL to leave them out */
};

static inline size_t brief_entry_lines(const struct findings *findings)
{
    return 2 + scan_summary_has_result(&findings->scan);
}

/* About `more_lines` follow the evidence; none if that is 0. */
void write_finding_entry(const struct entry_writer *writer, const struct finding *finding,
                         size_t rank, size_t more_lines);
/* With its whole stack. */
void write_site_entry(const struct entry_writer *writer, const struct site_row *row, size_t rank);
