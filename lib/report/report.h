/* From a replay to a written report. Nothing here takes hold of signals or prints a message. */
#pragma once

#include "findings/gather.h"
#include "report/format.h"

struct report_request {
    const struct report_format *format;
    struct report_options options;
    const char *output;                      /* NULL for standard output */
    uint64_t cycles;                         /* 0 to count the trace's marks */
    const struct suppressions *suppressions; /* may be NULL */
};

/* NULL if there is none of that name. */
const struct report_format *report_find_format(const char *name);
/* TABLE_DEFAULT if there is none of that name. */
enum report_table report_find_table(const char *name);

/* For usage errors, before the trace is read. */
struct error *report_check_usage(const struct report_request *request) MUST_CHECK;
/* Only the summary can cover several resources. */
bool report_is_summary(const struct report_request *request);
/* Takes over the outcome of replay_run. If no probe fired though RSS grew, it says that instead. */
struct error *report_explain_refusal(struct error *refusal, struct replay *replay) MUST_CHECK;
/* findings_gather, with no more work than the format needs. */
void report_gather(struct findings *findings, struct replay *replay,
                   const struct report_request *request);
struct error *report_write(const struct findings *findings, const struct report_request *request)
    MUST_CHECK;
