#include "report/words/sampling_words.h"

#include "findings/verdict/thresholds.h"

#include <inttypes.h>

#define FINER_FACTOR 8

char *describe_sampling(const struct sampling *sampling)
{
    if (!sampling->has_sizes)
        return must_format("one allocation in %s", format_bytes((double)sampling->interval).text);
    char *text = must_format("only blocks of %s", format_count(sampling->smallest).text);
    if (sampling->largest != sampling->smallest)
        must_append(&text, " ", "to %s", format_count(sampling->largest).text);
    must_append(&text, " ", "B");
    return text;
}

char *note_sampling(const struct findings *findings)
{
    const struct sampling *sampling = &findings->trace.sampling;
    if (!sampling_is_on(sampling))
        return NULL;
    AUTO_FREE char *choice = describe_sampling(sampling);
    if (sampling->has_sizes)
        return must_format("The trace has %s, and every one of those.", choice);
    return must_format(
        "Sampled, %s: amounts and rates are estimates, and a leak of less than %s may be missed.",
        choice, format_bytes((double)bytes_that_may_be_missed(sampling->interval)).text);
}

char *note_replacement(const struct findings *findings)
{
    const struct growth *growth = &findings->growth;
    struct estimate leaks = {0};
    uint64_t bytes = 0;
    ARRAY_FOR_EACH(finding, &findings->list) {
        if (finding->verdict == VERDICT_LEAK && !finding->reach.keeps_losing) {
            estimate_add(&leaks, &finding->estimate);
            bytes += finding->held.bytes - finding->ended.bytes;
        }
    }
    if (!((double)estimate_interval(&leaks, bytes).low > OUTGROWN_FACTOR * growth->memory_bytes))
        return NULL;
    return must_format("Memory grew by only %s, and this trace lacks the frees of older blocks: a "
                       "full cache that replaces those would look like a leak too.",
                       format_bytes(growth->memory_bytes).text);
}

char *describe_estimate(const struct findings *findings, const struct finding *finding)
{
    if (findings->trace.sampling.interval == 0)
        return NULL;
    struct interval interval = estimate_interval(&finding->estimate, finding->held.bytes);
    return must_format(
        "about %s in all (95%%: %s to %s), from %s sample%s",
        format_bytes((double)finding->held.bytes).text, format_bytes((double)interval.low).text,
        format_bytes((double)interval.high).text, format_count(finding->estimate.samples).text,
        plural(finding->estimate.samples));
}

char *advise_on_samples(const struct findings *findings)
{
    uint64_t finer = MAX(findings->trace.sampling.interval / FINER_FACTOR, 1);
    bool is_in_kib = finer >= KIB;
    return must_format("record for longer, or with --sample %" PRIu64 "%s",
                       is_in_kib ? finer / KIB : finer, is_in_kib ? "K" : "");
}

const char *advise_on_cost(const struct sampling *sampling)
{
    return sampling->interval > 0 ? "give --sample more bytes"
           : sampling->has_sizes  ? "give --size fewer sizes"
                                  : "use --sample 512K, which costs little but patches the target";
}
