#include "findings/diff/matching.h"

#include "arch/table.h"
#include "base/text.h"

enum {
    NEAR_LOCATIONS = 3 /* from the one that names the site */
};

enum likeness {
    BY_ID = 1,
    BY_NAMES = 2,
    BY_NEAR_NAMES = 4,
    BY_SIZE = 8,
    BY_PLACES_IN_PAGES = 16
};

/* From the surest to the loosest. Text with absolute addresses has other ids, and often other
 * names, than its perf.data. A rebuild changes ids too; an edit changes callers as well. */
static const unsigned rounds[] = {
    BY_ID | BY_NAMES | BY_SIZE,   BY_ID | BY_NAMES, BY_NAMES | BY_SIZE,      BY_ID | BY_SIZE,
    BY_PLACES_IN_PAGES | BY_SIZE, BY_NAMES,         BY_NEAR_NAMES | BY_SIZE,
};

struct candidate {
    uint64_t key;
    const struct digest_site *site;
    bool is_after;
};

typedef ARRAY(struct candidate) candidate_array;

const char *lasting_name(const struct location *location)
{
    const char *module = location->module ?: "";
    /* A perf map is named after its process, and its functions after their compiler. */
    return is_perf_map_path(module) ? "[jit]" : location->function ?: path_basename(module);
}

static uint64_t hash_names(const struct digest_site *site, bool only_near)
{
    size_t first = only_near ? site->owner : 0;
    size_t end = MIN(only_near ? first + NEAR_LOCATIONS : SIZE_MAX, site->locations.count);
    uint64_t hash = 0;
    for (size_t i = first; i < end; i++) {
        const struct location *location = &site->locations.items[i];
        const char *name =
            only_near || !location->function ? lasting_name(location) : location->function;
        hash = hash_mix(hash, hash_bytes(name, strlen(name)));
    }
    return hash;
}

/* perf's text may be off by one from the second frame on, so the frames after that count by their
 * distances. Returns false if there are too few to be sure. */
static bool hash_places_in_pages(const struct digest_site *site, uint64_t *hash)
{
    size_t count = 0;
    uint64_t previous = 0;
    ARRAY_FOR_EACH(location, &site->locations) {
        if (location->is_inlined)
            continue;
        if (count++ != 1)
            *hash = hash_mix(*hash, (location->offset - previous) % ARCH_SMALLEST_PAGE);
        previous = location->offset;
    }
    return count > 2;
}

/* False if too little is known of the site to match it so loosely. */
static bool make_key(const struct digest_site *site, unsigned likeness, uint64_t *key)
{
    bool has_name = site->locations.count > 0 && site->locations.items[site->owner].function;
    uint64_t size = (likeness & BY_SIZE) && site->smallest == site->largest ? site->smallest : 0;
    *key = hash_mix(0, size);
    if (likeness & BY_PLACES_IN_PAGES)
        return hash_places_in_pages(site, key);
    if (!(likeness & BY_ID) && !has_name && (size == 0 || (likeness & BY_NEAR_NAMES)))
        return false;
    if (likeness & BY_ID)
        *key = hash_mix(*key, hash_bytes(site->id, MIN(strlen(site->id), 8)));
    if (likeness & BY_NAMES)
        *key = hash_mix(*key, hash_names(site, false));
    if (likeness & BY_NEAR_NAMES)
        *key = hash_mix(*key, hash_names(site, true));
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
                     site_pair_array *pairs)
{
    struct candidate *after = before + before_count;
    if (before_count == after_count) {
        qsort(before, before_count, sizeof *before, compare_places);
        qsort(after, after_count, sizeof *after, compare_places);
    }
    for (size_t i = 0; i < MIN(before_count, after_count); i++) {
        ARRAY_PUSH(pairs, (struct site_pair){.before = before[i].site, .after = after[i].site});
        before[i].site = after[i].site = NULL;
    }
}

/* Moves the candidates that find a match to `pairs`. */
static void match_round(candidate_array *candidates, unsigned likeness, site_pair_array *pairs)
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

site_pair_array match_sites(const struct digest *before, const struct digest *after)
{
    AUTO_FREE candidate_array candidates = {0};
    ARRAY_FOR_EACH(site, &before->sites)
        ARRAY_PUSH(&candidates, (struct candidate){0, site, false});
    ARRAY_FOR_EACH(site, &after->sites)
        ARRAY_PUSH(&candidates, (struct candidate){0, site, true});

    site_pair_array pairs = {0};
    for (size_t i = 0; i < COUNT_OF(rounds); i++)
        match_round(&candidates, rounds[i], &pairs);
    ARRAY_FOR_EACH(left, &candidates)
        ARRAY_PUSH(&pairs, (struct site_pair){.before = left->is_after ? NULL : left->site,
                                              .after = left->is_after ? left->site : NULL});
    return pairs;
}
