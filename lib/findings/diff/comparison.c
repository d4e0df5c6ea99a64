#include "findings/diff/comparison.h"

#include "base/text.h"

#include <math.h>

#define REAL_CHANGE 1.2 /* a smaller ratio of two rates is taken for noise */

enum {
    NEAR_LOCATIONS = 3 /* from the one that names the site */
};

enum likeness {
    BY_ID = 1,
    BY_NAMES = 2,
    BY_NEAR_NAMES = 4,
    BY_SIZE = 8
};

/* From the surest to the loosest. A rebuild changes ids; an edit changes callers as well. */
static const unsigned rounds[] = {
    BY_ID | BY_NAMES | BY_SIZE, BY_ID | BY_NAMES, BY_NAMES | BY_SIZE, BY_ID | BY_SIZE, BY_NAMES,
    BY_NEAR_NAMES | BY_SIZE,
};

struct candidate {
    uint64_t key;
    const struct digest_site *site;
    bool is_after;
};

typedef ARRAY(struct candidate) candidate_array;

static uint64_t hash_names(const struct digest_site *site, size_t first, size_t end)
{
    uint64_t hash = 0;
    for (size_t i = first; i < MIN(end, site->locations.count); i++) {
        const struct location *location = &site->locations.items[i];
        const char *name = location->function ?: path_basename(location->module ?: "");
        hash = hash_mix(hash, hash_bytes(name, strlen(name)));
    }
    return hash;
}

/* False if too little is known of the site to match it so loosely. */
static bool make_key(const struct digest_site *site, unsigned likeness, uint64_t *key)
{
    bool has_name = site->locations.count > 0 && site->locations.items[site->owner].function;
    bool has_size = (likeness & BY_SIZE) && site->size > 0;
    if (!(likeness & BY_ID) && !has_name && (!has_size || (likeness & BY_NEAR_NAMES)))
        return false;
    *key = hash_mix(0, likeness & BY_SIZE ? site->size : 0);
    if (likeness & BY_ID)
        *key = hash_mix(*key, hash_bytes(site->id, MIN(strlen(site->id), 8)));
    if (likeness & BY_NAMES)
        *key = hash_mix(*key, hash_names(site, 0, SIZE_MAX));
    if (likeness & BY_NEAR_NAMES)
        *key = hash_mix(*key, hash_names(site, site->owner, site->owner + NEAR_LOCATIONS));
    return true;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->is_after, b->is_after) ?: COMPARE(a->site, b->site);
}

/* An edit moves lines, but seldom changes their order. */
static int compare_places(const void *left, const void *right)
{
    const location_array *a = &((const struct candidate *)left)->site->locations;
    const location_array *b = &((const struct candidate *)right)->site->locations;
    for (size_t i = 0; i < MIN(a->count, b->count); i++) {
        int order = COMPARE(a->items[i].line, b->items[i].line)
                        ?: COMPARE(a->items[i].offset, b->items[i].offset);
        if (order != 0)
            return order;
    }
    return compare_ranks(left, right);
}

static void pair_off(struct candidate *before, size_t before_count, size_t after_count,
                     difference_array *pairs)
{
    struct candidate *after = before + before_count;
    if (before_count == after_count) {
        qsort(before, before_count, sizeof *before, compare_places);
        qsort(after, after_count, sizeof *after, compare_places);
    }
    for (size_t i = 0; i < MIN(before_count, after_count); i++) {
        ARRAY_PUSH(pairs, (struct difference){.before = before[i].site, .after = after[i].site});
        before[i].site = after[i].site = NULL;
    }
}

/* Moves the candidates that find a match to `pairs`. */
static void match_round(candidate_array *candidates, unsigned likeness, difference_array *pairs)
{
    ARRAY_FOR_EACH(candidate, candidates)
        if (!make_key(candidate->site, likeness, &candidate->key))
            candidate->key = candidate->is_after; /* which no site of the other run has */
    ARRAY_SORT(candidates, compare_ranks);

    struct candidate *all = candidates->items;
    for (size_t first = 0, end = 0; first < candidates->count; first = end) {
        size_t after_count = 0;
        for (; end < candidates->count && all[end].key == all[first].key; end++)
            after_count += all[end].is_after;
        pair_off(&all[first], end - first - after_count, after_count, pairs);
    }
    ARRAY_KEEP_IF(candidate, candidates, candidate->site);
}

static difference_array match(const struct digest *before, const struct digest *after)
{
    AUTO_FREE candidate_array candidates = {0};
    ARRAY_FOR_EACH(site, &before->sites)
        ARRAY_PUSH(&candidates, (struct candidate){0, site, false});
    ARRAY_FOR_EACH(site, &after->sites)
        ARRAY_PUSH(&candidates, (struct candidate){0, site, true});

    difference_array pairs = {0};
    for (size_t i = 0; i < COUNT_OF(rounds); i++)
        match_round(&candidates, rounds[i], &pairs);
    ARRAY_FOR_EACH(left, &candidates)
        ARRAY_PUSH(&pairs, (struct difference){.before = left->is_after ? NULL : left->site,
                                               .after = left->is_after ? left->site : NULL});
    return pairs;
}

static bool leaks(const struct digest_site *site)
{
    return site && site->verdict == VERDICT_LEAK;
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
    return after > before * REAL_CHANGE   ? OUTCOME_FASTER
           : before > after * REAL_CHANGE ? OUTCOME_SLOWER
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
    if (total.leaks == 0)
        total.bytes_per_cycle = NAN;
    return total;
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

    AUTO_FREE difference_array pairs = match(before, after);
    ARRAY_FOR_EACH(pair, &pairs) {
        if (leaks(pair->before) || leaks(pair->after)) {
            pair->outcome = outcome_of_leak(pair, comparison->is_by_cycle);
            comparison->counts[pair->outcome]++;
            ARRAY_PUSH(&comparison->leaks, *pair);
        } else if (!pair->before || !pair->after) {
            pair->outcome = pair->after ? OUTCOME_NEW : OUTCOME_GONE;
            ARRAY_PUSH(&comparison->others, *pair);
        }
    }
    ARRAY_SORT(&comparison->leaks, compare_leaks);
    ARRAY_SORT(&comparison->others, compare_held);
    return NULL;
}

void comparison_deinit(struct comparison *comparison)
{
    ARRAY_FREE(&comparison->leaks);
    ARRAY_FREE(&comparison->others);
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOME_COUNT] = {"new",    "faster",    "same",
                                                     "slower", "undecided", "gone"};
    return names[outcome];
}
