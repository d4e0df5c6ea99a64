#include "findings/diff/kinship.h"

/* That the sites of a leak hold these bytes and are, in the other run, in that finding. */
struct vote {
    uint32_t leak, other;
    uint64_t bytes;
};

typedef ARRAY(struct vote) vote_array;
typedef ARRAY(uint32_t) number_array;

const struct digest_finding *kinship_finding(const struct kinship *kinship, uint32_t number)
{
    return kinship_is_after(kinship, number)
               ? &kinship->after->findings.items[number - kinship->before->findings.count]
               : &kinship->before->findings.items[number];
}

static enum verdict verdict_at(const struct kinship *kinship, uint32_t number)
{
    return kinship_finding(kinship, number)->whole.verdict;
}

static void add_vote(vote_array *amounts, const struct digest_site *site, uint32_t first,
                     const struct digest_site *match, uint32_t match_first)
{
    if (site->leak != NO_ID)
        ARRAY_PUSH(amounts,
                   (struct vote){first + site->leak,
                                 match_first + (match->leak != NO_ID ? match->leak : match->rest),
                                 MAX(site->held.bytes, 1)});
}

static int compare_votes(const void *left, const void *right)
{
    const struct vote *a = left;
    const struct vote *b = right;
    return COMPARE(a->leak, b->leak) ?: COMPARE(a->other, b->other);
}

/* A leak comes before what is undecided, and that before what is level: `gone` must be sure. */
static int urgency(const struct kinship *kinship, uint32_t number)
{
    enum verdict verdict = verdict_at(kinship, number);
    return verdict == VERDICT_LEAK ? 2 : verdict == VERDICT_UNDECIDED;
}

/* Only the best match counts, or one stray site would join two bugs. */
static void match_by_sites(const struct kinship *kinship, const site_pair_array *pairs,
                           uint32_t *matches)
{
    uint32_t first_after = (uint32_t)kinship->before->findings.count;
    AUTO_FREE vote_array amounts = {0};
    ARRAY_FOR_EACH(pair, pairs) {
        if (pair->before && pair->after) {
            add_vote(&amounts, pair->before, 0, pair->after, first_after);
            add_vote(&amounts, pair->after, first_after, pair->before, 0);
        }
    }
    ARRAY_SORT(&amounts, compare_votes);
    struct vote sum = {.leak = NO_ID};
    uint64_t most = 0;
    ARRAY_FOR_EACH(vote, &amounts) {
        uint64_t so_far = compare_votes(vote, &sum) == 0 ? sum.bytes : 0;
        sum = (struct vote){vote->leak, vote->other, saturating_add(so_far, vote->bytes)};
        uint32_t *match = &matches[sum.leak];
        if (*match == NO_ID || (COMPARE(urgency(kinship, sum.other), urgency(kinship, *match))
                                    ?: COMPARE(sum.bytes, most)) > 0) {
            *match = sum.other;
            most = sum.bytes;
        }
    }
}

/* In order, but a group's sites may have frames of their own in between. */
static bool has_frames(const location_array *stack, const location_array *shared)
{
    size_t found = 0;
    ARRAY_FOR_EACH(location, stack)
        found += found < shared->count &&
                 strcmp(lasting_name(location), lasting_name(&shared->items[found])) == 0;
    return found == shared->count;
}

/* Whether the other's first site could have been one more site of the group. */
static bool covers(const struct digest_finding *group, const struct digest_finding *other)
{
    const struct digest_site *whole = &group->whole;
    return group->sites > 1 && other->first && whole->locations.count > 0 &&
           whole->locations.items[whole->owner].function &&
           whole->smallest <= other->whole.largest && other->whole.smallest <= whole->largest &&
           has_frames(&other->first->locations, &whole->locations);
}

/* The leak whose sites found a match has its own already, unless the other run has no groups. */
static bool is_free_for(const struct kinship *kinship, const uint32_t *matches, uint32_t number,
                        uint32_t leak)
{
    return matches[number] == NO_ID || verdict_at(kinship, matches[number]) != VERDICT_LEAK ||
           kinship_finding(kinship, leak)->is_bare;
}

static uint32_t match_by_frames(const struct kinship *kinship, const uint32_t *matches,
                                const number_array *candidates, uint32_t leak)
{
    const struct digest_finding *finding = kinship_finding(kinship, leak);
    uint32_t best = matches[leak];
    size_t longest = SIZE_MAX;
    ARRAY_FOR_EACH(number, candidates) {
        const struct digest_finding *other = kinship_finding(kinship, *number);
        size_t length = covers(other, finding)   ? other->whole.locations.count
                        : covers(finding, other) ? finding->whole.locations.count
                                                 : 0;
        if (length == 0 || !is_free_for(kinship, matches, *number, leak))
            continue;
        if (best == NO_ID || (COMPARE(urgency(kinship, *number), urgency(kinship, best))
                                  ?: COMPARE(length, longest)) > 0) {
            best = *number;
            longest = length;
        }
    }
    return best;
}

static uint32_t head_of(uint32_t *family, uint32_t number)
{
    while (family[number] != number)
        number = family[number] = family[family[number]];
    return number;
}

static void join_families(struct kinship *kinship, const uint32_t *matches)
{
    /* By run, and by whether only groups are wanted: a lone site covers no other. */
    number_array candidates[2][2] = {0};
    uint32_t count = (uint32_t)kinship->family.count;
    for (uint32_t i = 0; i < count; i++)
        for (size_t only_groups = 0; only_groups < 2; only_groups++)
            if (urgency(kinship, i) > 0 && (!only_groups || kinship_finding(kinship, i)->sites > 1))
                ARRAY_PUSH(&candidates[kinship_is_after(kinship, i)][only_groups], i);

    uint32_t *family = kinship->family.items;
    for (uint32_t i = 0; i < count; i++) {
        if (verdict_at(kinship, i) != VERDICT_LEAK)
            continue;
        uint32_t match = matches[i];
        bool is_lone = kinship_finding(kinship, i)->sites <= 1;
        if (match == NO_ID || verdict_at(kinship, match) != VERDICT_LEAK)
            match = match_by_frames(kinship, matches,
                                    &candidates[!kinship_is_after(kinship, i)][is_lone], i);
        if (match != NO_ID && verdict_at(kinship, match) == VERDICT_LEAK) {
            uint32_t head = head_of(family, match);
            family[head_of(family, i)] = head;
        } else {
            kinship->counterpart.items[i] = match;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        family[i] = head_of(family, i);
    for (size_t i = 0; i < 4; i++)
        ARRAY_FREE(&candidates[i / 2][i % 2]);
}

void kinship_init(struct kinship *kinship, const struct digest *before, const struct digest *after,
                  const site_pair_array *pairs)
{
    *kinship = (struct kinship){.before = before, .after = after};
    AUTO_FREE number_array matches = {0};
    for (uint32_t i = 0; i < before->findings.count + after->findings.count; i++) {
        ARRAY_PUSH(&kinship->family, i);
        ARRAY_PUSH(&kinship->counterpart, NO_ID);
        ARRAY_PUSH(&matches, NO_ID);
    }
    if (matches.count == 0)
        return;
    match_by_sites(kinship, pairs, matches.items);
    join_families(kinship, matches.items);
}

void kinship_deinit(struct kinship *kinship)
{
    ARRAY_FREE(&kinship->family);
    ARRAY_FREE(&kinship->counterpart);
}
