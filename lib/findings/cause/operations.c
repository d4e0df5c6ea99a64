#include "findings/cause/operations.h"

#include "elf/call_sites.h"
#include "findings/cause/lockstep.h"
#include "findings/verdict/thresholds.h"

enum {
    /* Whole stacks are costly to name, and nobody reads that far. */
    MAX_LEAKS = 1024,
    MAX_OTHERS = 128,
    MAX_BIRTHS = 16384,
    MAX_RIVALS = 8,  /* that a finding is compared with, in one function */
    PLACE_CALLS = 3, /* a function is the same place only if its callers are the same too */
};

/* A function that all the sites of a finding pass through. */
struct step {
    uint64_t place;
    const struct location *location;
    uint64_t callee; /* what it calls there, or 0 */
};

struct candidate {
    const struct finding *finding;
    location_array locations; /* of its first member */
    ARRAY(struct step) steps; /* innermost first */
    struct births births;
    const struct candidate *last_met;
    bool has_partner;
    uint32_t first_meeting; /* one more than the id of that place, or 0 */
};

struct visit {
    struct candidate *candidate;
    const struct step *step;
};

/* Those that have passed through one place, with the most blocks first. */
struct visitors {
    struct visit items[MAX_RIVALS];
    size_t count;
    size_t loners; /* leaks that first met others here, and found no partner */
};

struct search {
    const struct findings *findings;
    ARRAY(struct candidate) candidates; /* in the order of the list */
    struct number_set places;
    ARRAY(struct visitors) visitors;
    finding_pair_array pairs;
};

static void find_steps(const struct findings *findings, struct candidate *candidate)
{
    const struct finding *finding = candidate->finding;
    symbolize_stack(findings->symbolizer, finding->members[0]->stack, &candidate->locations);
    AUTO_FREE enum sharing *sharing = finding_sharing(findings, finding, &candidate->locations);
    const struct location *all = candidate->locations.items;
    for (size_t i = 0; i < candidate->locations.count; i++)
        if (sharing[i] != SHARED_BY_SOME && is_own_code(&all[i]))
            ARRAY_PUSH(&candidate->steps,
                       (struct step){site_row_class(finding->members[0]), &all[i],
                                     i > 0 ? all[i - 1].function_key : 0});
    struct step *steps = candidate->steps.items;
    for (size_t i = 0; i < candidate->steps.count; i++)
        for (size_t k = i; k < MIN(i + PLACE_CALLS, candidate->steps.count); k++)
            steps[i].place = hash_mix(steps[i].place, steps[k].location->function_key);
}

static nanoseconds first_birth_to_keep(const struct finding *finding)
{
    nanoseconds first = UINT64_MAX;
    nanoseconds last = 0;
    for (size_t i = 0; i < finding->member_count; i++) {
        first = MIN(first, finding->members[i]->first_birth);
        last = MAX(last, finding->members[i]->last_birth);
    }
    if (finding->held.blocks <= MAX_BIRTHS)
        return 0;
    return last - (last - first) / (finding->held.blocks / MAX_BIRTHS + 1);
}

static void list_candidates(struct search *search)
{
    const struct findings *findings = search->findings;
    size_t leaks = 0;
    ARRAY_FOR_EACH(finding, &findings->list) {
        leaks += finding->verdict == VERDICT_LEAK;
        if (search->candidates.count == MIN(leaks + MAX_OTHERS, MAX_LEAKS))
            break;
        find_steps(
            findings,
            ARRAY_PUSH(&search->candidates,
                       (struct candidate){finding, .births.since = first_birth_to_keep(finding)}));
    }
    FOR_EACH_UNFREED(block, heap, findings) {
        uint32_t index = findings_member_of(findings, block)->finding;
        struct births *births =
            index < search->candidates.count ? &search->candidates.items[index].births : NULL;
        if (births && block->time >= births->since)
            ARRAY_PUSH(&births->times, block->time);
    }
    ARRAY_FOR_EACH(candidate, &search->candidates)
        ARRAY_SORT(&candidate->births.times, compare_times);
}

/* main and a thread's function never return, so they are no operation either. */
static bool is_loop(struct visit visit)
{
    bool is_outermost = visit.step == ARRAY_LAST(&visit.candidate->steps) &&
                        visit.candidate->finding->members[0]->end == STACK_END_COMPLETE;
    const char *name = visit.step->location->function;
    return is_outermost || (name && is_named_like_a_loop(name));
}

bool is_one_call_by_pointer(const struct findings *findings, const struct location *a,
                            const struct location *b)
{
    const struct frame *frame = stacks_frame(findings->symbolizer->stacks, a->frame);
    const struct module *module = symbolizer_module_of(findings->symbolizer, a->frame);
    return a->frame == b->frame && module && !frame->is_from_text &&
           module_calls_by_pointer(module, frame->offset);
}

static bool is_dispatch(const struct findings *findings, const struct step *a, const struct step *b)
{
    return a->callee != b->callee && is_one_call_by_pointer(findings, a->location, b->location);
}

/* Returns whether it found a partner. Two are compared only at the innermost place they share. */
static bool meet_earlier(struct search *search, struct visit visit, const struct visitors *earlier)
{
    ARRAY_FOR_EACH(other, earlier) {
        if (other->candidate->last_met == visit.candidate)
            continue;
        other->candidate->last_met = visit.candidate;
        if (!is_dispatch(search->findings, visit.step, other->step) &&
            are_in_lockstep(&visit.candidate->births, &other->candidate->births)) {
            ARRAY_PUSH(&search->pairs,
                       (struct finding_pair){visit.candidate->finding, other->candidate->finding});
            return true;
        }
    }
    return false;
}

/* No operation reaches beyond a loop. */
static void walk_outwards(struct search *search, struct candidate *candidate)
{
    candidate->last_met = candidate; /* recursion brings it to the same place again */
    ARRAY_FOR_EACH(step, &candidate->steps) {
        struct visit visit = {candidate, step};
        if (is_loop(visit))
            return;
        uint32_t place = number_set_intern(&search->places, step->place);
        struct visitors *visitors = ARRAY_AT_GROWING(&search->visitors, place);
        if (visitors->count > 0 && visitors->items[0].candidate != candidate)
            candidate->first_meeting = candidate->first_meeting ?: place + 1;
        candidate->has_partner = candidate->has_partner || meet_earlier(search, visit, visitors);
        if (visitors->count < MAX_RIVALS &&
            (visitors->count == 0 || ARRAY_LAST(visitors)->candidate != candidate))
            visitors->items[visitors->count++] = visit;
    }
}

/* NULL unless it is a leak that met others and found no partner. */
static struct visitors *place_of_loner(const struct search *search,
                                       const struct candidate *candidate)
{
    bool is_loner = candidate->finding->verdict == VERDICT_LEAK && !candidate->has_partner &&
                    candidate->first_meeting > 0;
    return is_loner ? &search->visitors.items[candidate->first_meeting - 1] : NULL;
}

/* Where all that a function calls leaks, whenever it is called, that function is at fault. */
static void join_crowds(struct search *search)
{
    ARRAY_FOR_EACH(candidate, &search->candidates)
        if (place_of_loner(search, candidate))
            place_of_loner(search, candidate)->loners++;
    ARRAY_FOR_EACH(candidate, &search->candidates) {
        const struct visitors *place = place_of_loner(search, candidate);
        if (place && place->loners + 1 >= MANY_CALLERS)
            ARRAY_PUSH(&search->pairs, (struct finding_pair){candidate->finding,
                                                             place->items[0].candidate->finding});
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct finding *a = ((const struct candidate *)left)->finding;
    const struct finding *b = ((const struct candidate *)right)->finding;
    return COMPARE(b->held.blocks, a->held.blocks) ?: COMPARE(a, b);
}

finding_pair_array find_operations(const struct findings *findings)
{
    struct search search = {.findings = findings};
    if (findings->list.count < 2 || !findings->trace.has_times)
        return search.pairs;
    list_candidates(&search);
    ARRAY_SORT(&search.candidates, compare_candidates);
    ARRAY_FOR_EACH(candidate, &search.candidates)
        walk_outwards(&search, candidate);
    join_crowds(&search);

    ARRAY_FREE_EACH(candidate, &search.candidates,
                    (ARRAY_FREE(&candidate->locations), ARRAY_FREE(&candidate->steps),
                     ARRAY_FREE(&candidate->births.times)));
    number_set_deinit(&search.places);
    ARRAY_FREE(&search.visitors);
    return search.pairs;
}
