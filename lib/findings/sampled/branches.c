#include "findings/sampled/branches.h"

#include "findings/cause/operations.h"
#include "findings/verdict/thresholds.h"

enum {
    MOST_SITES = 4096 /* whole stacks are costly to name */
};

/* A member, and the program's own calls that lead to it, from the outermost. */
struct twig {
    struct site_row *row;
    location_array path;
};

/* Twigs whose paths agree up to `depth`. They are sorted by their paths. */
struct bough {
    struct twig *items;
    size_t count, depth;
};

static uint64_t key_at(const struct twig *twig, size_t depth)
{
    return depth < twig->path.count ? twig->path.items[depth].function_key : 0;
}

static int compare_twigs(const void *left, const void *right)
{
    const struct twig *a = left;
    const struct twig *b = right;
    for (size_t depth = 0; depth < MAX(a->path.count, b->path.count); depth++)
        if (key_at(a, depth) != key_at(b, depth))
            return COMPARE(key_at(a, depth), key_at(b, depth));
    return COMPARE(a->row->member, b->row->member);
}

static struct twig make_twig(const struct findings *findings, struct site_row *row)
{
    struct twig twig = {.row = row};
    AUTO_FREE location_array locations = {0};
    symbolize_stack(findings->symbolizer, row->stack, &locations);
    for (size_t i = locations.count; i-- > 0;)
        if (is_own_code(&locations.items[i]))
            ARRAY_PUSH(&twig.path, locations.items[i]);
    return twig;
}

/* Takes off the twigs that go on to the same function as the first. */
static struct bough take_fork(struct bough *rest)
{
    struct bough fork = {rest->items, 1, rest->depth + 1};
    uint64_t key = key_at(fork.items, rest->depth);
    while (key != 0 && fork.count < rest->count &&
           key_at(&fork.items[fork.count], rest->depth) == key)
        fork.count++;
    rest->items += fork.count;
    rest->count -= fork.count;
    return fork;
}

static uint64_t count_samples_on(struct bough bough)
{
    uint64_t samples = 0;
    ARRAY_FOR_EACH(twig, &bough)
        samples += twig->row->estimate.samples;
    return samples;
}

/* How often its most frequent site has leaked; 0 if the samples are too few to say. */
static double count_operations(struct bough bough)
{
    double most = 0;
    ARRAY_FOR_EACH(twig, &bough) {
        const struct estimate *estimate = &twig->row->estimate;
        if (estimate->samples >= FEW_SAMPLES)
            most = fmax(most, (double)estimate->samples *
                                  (1 + estimate->others / fmax(estimate->seen, 1)));
    }
    return most;
}

/* Whether each fork has a fair part of the samples, and is as frequent as the others. */
static bool is_divided(struct bough bough)
{
    double all = (double)count_samples_on(bough);
    double most = 0;
    double least = INFINITY;
    while (bough.count > 0) {
        struct bough fork = take_fork(&bough);
        if ((double)count_samples_on(fork) > MAIN_FORK_SHARE * all)
            return false;
        double operations = count_operations(fork);
        most = fmax(most, operations);
        least = operations > 0 ? fmin(least, operations) : least;
    }
    return most <= UNLIKE_FORKS_FACTOR * least;
}

static bool is_crossroads(const struct findings *findings, struct bough bough)
{
    if (bough.depth == 0)
        return true;
    const struct location *function = &bough.items[0].path.items[bough.depth - 1];
    if ((bough.depth == 1 && bough.items[0].row->end == STACK_END_COMPLETE) ||
        (function->function && is_named_like_a_loop(function->function)))
        return true;
    for (size_t i = 1; i < bough.count; i++) {
        const struct twig *one = &bough.items[i - 1];
        const struct twig *other = &bough.items[i];
        if (key_at(one, bough.depth) != key_at(other, bough.depth) &&
            is_one_call_by_pointer(findings, &one->path.items[bough.depth - 1],
                                   &other->path.items[bough.depth - 1]))
            return true;
    }
    return false;
}

void find_branches(struct findings *findings)
{
    ARRAY(struct twig) twigs = {0};
    ARRAY_FOR_EACH(row, &findings->members)
        if (twigs.count < MOST_SITES && site_row_has_old_survivor(*row, findings->activity))
            ARRAY_PUSH(&twigs, make_twig(findings, *row));
    ARRAY_SORT(&twigs, compare_twigs);

    AUTO_FREE ARRAY(struct bough) pending = {0};
    ARRAY_PUSH(&pending, (struct bough){twigs.items, twigs.count, 0});
    for (uint32_t branches = 0; pending.count > 0;) {
        struct bough bough = pending.items[--pending.count];
        if (bough.count < 2)
            continue;
        if (is_divided(bough) && !is_crossroads(findings, bough)) {
            branches++;
            ARRAY_FOR_EACH(twig, &bough)
                twig->row->branch = branches;
            continue;
        }
        while (bough.count > 0)
            ARRAY_PUSH(&pending, take_fork(&bough));
    }
    ARRAY_FREE_EACH(twig, &twigs, ARRAY_FREE(&twig->path));
}
