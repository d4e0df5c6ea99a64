#include "findings/diff/comparison.h"

#include "findings/diff/kinship.h"

#include <math.h>

#define REAL_CHANGE 1.2 /* a smaller ratio of two rates is taken for noise */

static bool leaks(const struct digest_site *site)
{
    return site && site->verdict == VERDICT_LEAK;
}

static double relative_variance(const struct digest_site *site)
{
    return site->samples > 0 ? 1 / (double)site->samples : 0;
}

/* Estimates differ by up to two sigmas besides. */
static double least_real_change(const struct difference *pair)
{
    return REAL_CHANGE *
           exp(2 * sqrt(relative_variance(pair->before) + relative_variance(pair->after)));
}

static enum outcome outcome_of_leak(const struct difference *pair, bool is_by_cycle)
{
    if (!leaks(pair->before))
        return OUTCOME_NEW;
    if (!leaks(pair->after))
        return pair->after && pair->after->verdict == VERDICT_UNDECIDED ? OUTCOME_UNDECIDED
                                                                        : OUTCOME_GONE;
    double before = is_by_cycle ? pair->before->bytes_per_cycle : pair->before->bytes_per_second;
    double after = is_by_cycle ? pair->after->bytes_per_cycle : pair->after->bytes_per_second;
    double change = least_real_change(pair);
    return after > before * change   ? OUTCOME_FASTER
           : before > after * change ? OUTCOME_SLOWER
                                     : OUTCOME_SAME;
}

static double rate_of(const struct difference *pair)
{
    return fmax(leaks(pair->before) ? pair->before->bytes_per_second : 0,
                leaks(pair->after) ? pair->after->bytes_per_second : 0);
}

static int compare_held(const void *left, const void *right)
{
    const struct digest_site *a = difference_site(left);
    const struct digest_site *b = difference_site(right);
    return COMPARE(b->held.bytes, a->held.bytes) ?: strcmp(a->id, b->id);
}

static int compare_leaks(const void *left, const void *right)
{
    const struct difference *a = left;
    const struct difference *b = right;
    return COMPARE(a->outcome, b->outcome) ?: COMPARE(rate_of(b), rate_of(a)) ?: compare_held(a, b);
}

static struct run_total total_of(const struct digest *digest)
{
    struct run_total total = {0};
    ARRAY_FOR_EACH(site, &digest->sites) {
        total.bytes = saturating_add(total.bytes, site->held.bytes);
        if (leaks(site)) {
            total.leaks++;
            total.bytes_per_second += site->bytes_per_second;
            total.bytes_per_cycle += site->bytes_per_cycle;
        }
    }
    ARRAY_FOR_EACH(finding, &digest->findings)
        total.findings += leaks(&finding->whole);
    if (total.leaks == 0)
        total.bytes_per_cycle = NAN;
    return total;
}

static void compare_sites(struct comparison *comparison, const site_pair_array *pairs)
{
    ARRAY_FOR_EACH(pair, pairs) {
        struct difference difference = {.before = pair->before, .after = pair->after};
        if (leaks(pair->before) || leaks(pair->after)) {
            difference.outcome = outcome_of_leak(&difference, comparison->is_by_cycle);
            ARRAY_PUSH(&comparison->leaks, difference);
        } else if (!pair->before || !pair->after) {
            difference.outcome = pair->after ? OUTCOME_NEW : OUTCOME_GONE;
            ARRAY_PUSH(&comparison->others, difference);
        }
    }
    ARRAY_SORT(&comparison->leaks, compare_leaks);
    ARRAY_SORT(&comparison->others, compare_held);
}

/* The fastest comes first, and gives the sum its id and frames. */
static void add_leak(struct comparison *comparison, const struct digest_site **state,
                     const struct digest_site *leak)
{
    if (!leaks(*state)) {
        *state = ARRAY_PUSH(&comparison->sums, *leak);
        return;
    }
    struct digest_site *sum = &comparison->sums.items[*state - comparison->sums.items];
    sum->held.bytes = saturating_add(sum->held.bytes, leak->held.bytes);
    sum->held.blocks = saturating_add(sum->held.blocks, leak->held.blocks);
    sum->samples = saturating_add(sum->samples, leak->samples);
    sum->bytes_per_second += leak->bytes_per_second;
    sum->bytes_per_cycle += leak->bytes_per_cycle;
}

static void compare_findings(struct comparison *comparison, const site_pair_array *pairs)
{
    CLEANUP(kinship_deinit) struct kinship kinship;
    kinship_init(&kinship, comparison->before, comparison->after, pairs);
    /* Differences point into it, so it must never move. */
    ARRAY_RESERVE(&comparison->sums,
                  comparison->total_before.findings + comparison->total_after.findings);
    struct number_set families = {0};
    for (uint32_t i = 0; i < kinship.family.count; i++) {
        const struct digest_site *whole = &kinship_finding(&kinship, i)->whole;
        if (!leaks(whole))
            continue;
        struct difference *row = ARRAY_AT_GROWING(
            &comparison->findings, number_set_intern(&families, kinship.family.items[i]));
        bool is_after = kinship_is_after(&kinship, i);
        add_leak(comparison, is_after ? &row->after : &row->before, whole);
        const struct digest_site **other = is_after ? &row->before : &row->after;
        if (!*other && kinship.counterpart.items[i] != NO_ID)
            *other = &kinship_finding(&kinship, kinship.counterpart.items[i])->whole;
    }
    number_set_deinit(&families);

    ARRAY_FOR_EACH(row, &comparison->findings) {
        row->outcome = outcome_of_leak(row, comparison->is_by_cycle);
        comparison->counts[row->outcome]++;
    }
    ARRAY_SORT(&comparison->findings, compare_leaks);
}

struct error *comparison_init(struct comparison *comparison, const struct digest *before,
                              const struct digest *after)
{
    *comparison =
        (struct comparison){before, after, total_of(before), .total_after = total_of(after)};
    if (strcmp(before->resource.name, after->resource.name) != 0)
        return error_new("one is about the resource `%s` and the other about `%s`",
                         before->resource.name, after->resource.name);
    comparison->is_by_cycle = !isnan(comparison->total_before.bytes_per_cycle) &&
                              !isnan(comparison->total_after.bytes_per_cycle);

    AUTO_FREE site_pair_array pairs = match_sites(before, after);
    compare_sites(comparison, &pairs);
    compare_findings(comparison, &pairs);
    return NULL;
}

void comparison_deinit(struct comparison *comparison)
{
    ARRAY_FREE(&comparison->findings);
    ARRAY_FREE(&comparison->sums);
    ARRAY_FREE(&comparison->leaks);
    ARRAY_FREE(&comparison->others);
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOME_COUNT] = {"new",    "faster",    "same",
                                                     "slower", "undecided", "gone"};
    return names[outcome];
}
