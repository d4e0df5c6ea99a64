#include "analysis/groups.h"

enum {
    NEAR_FRAMES = 3, /* beyond the wrappers: the function that allocates, and two callers */
    MAX_WRAPPERS = 12
};

enum wrapping {
    WRAPPING_UNKNOWN,
    WRAPPING_YES,
    WRAPPING_NO
};

struct grouper {
    const struct findings *findings;
    ARRAY(uint8_t) wrapping; /* by frame */
    struct string_set keys;
};

static bool is_wrapper(struct grouper *grouper, uint32_t frame)
{
    uint8_t *known = ARRAY_AT_GROWING(&grouper->wrapping, frame);
    if (*known == WRAPPING_UNKNOWN) {
        const char *function = symbolizer_quick_name(grouper->findings->symbolizer, frame);
        struct location location = {.role = (uint8_t)code_role_of(function, NULL, NULL)};
        *known = is_allocator_wrapper(&location) ? WRAPPING_YES : WRAPPING_NO;
    }
    return *known == WRAPPING_YES;
}

static struct stack stack_of(const struct findings *findings, const struct site_row *row)
{
    return stacks_get(&findings->replay->stacks, row->stack);
}

static uint32_t find_group(struct grouper *grouper, const struct site_row *row)
{
    struct stack stack = stack_of(grouper->findings, row);
    size_t near = 0;
    while (near < MIN(stack.depth, MAX_WRAPPERS) && is_wrapper(grouper, stack.frames[near]))
        near++;
    near = MIN(near + NEAR_FRAMES, stack.depth);

    uint32_t key[1 + MAX_WRAPPERS + NEAR_FRAMES] = {row->verdict};
    for (size_t i = 0; i < near; i++)
        key[1 + i] = stack.frames[i];
    return string_set_intern(&grouper->keys, key, (1 + near) * sizeof *key);
}

static void join(const struct findings *findings, struct group *group, const struct site_row *row)
{
    struct stack stack = stack_of(findings, row);
    if (group->sites++ == 0)
        *group = (struct group){row, 1, stack.depth, .smallest = UINT64_MAX};
    const uint32_t *leading = stack_of(findings, group->first).frames;
    size_t shared = 0;
    while (shared < MIN(group->shared_frames, stack.depth) &&
           stack.frames[shared] == leading[shared])
        shared++;

    group->shared_frames = shared;
    group->held.bytes += row->site->held.bytes;
    group->held.blocks += row->site->held.blocks;
    group->allocations += row->site->allocations;
    group->frees += row->site->frees;
    group->smallest = MIN(group->smallest, row->smallest);
    group->largest = MAX(group->largest, row->largest);
    group->bytes_per_second += row->bytes_per_second;
    group->bytes_per_cycle += row->bytes_per_cycle;
}

struct group group_of_site(const struct findings *findings, const struct site_row *row)
{
    struct group group = {0};
    join(findings, &group, row);
    return group;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    bool a_leaks = a->first->verdict == VERDICT_LEAK;
    bool b_leaks = b->first->verdict == VERDICT_LEAK;
    return COMPARE(b_leaks, a_leaks)
               ?: (a_leaks ? COMPARE(b->bytes_per_second, a->bytes_per_second) : 0)
               ?: COMPARE(b->held.bytes, a->held.bytes) ?: COMPARE(a->first, b->first);
}

void groups_init(struct groups *groups, const struct findings *findings)
{
    *groups = (struct groups){0};
    struct grouper grouper = {.findings = findings};
    ARRAY_FOR_EACH(row, &findings->sites) {
        struct group *group = ARRAY_AT_GROWING(&groups->list, find_group(&grouper, row));
        join(findings, group, row);
        ARRAY_PUSH(&groups->leader_of_row, (uint32_t)(group->first - findings->sites.items));
    }
    ARRAY_SORT(&groups->list, compare_groups);
    ARRAY_FREE(&grouper.wrapping);
    string_set_deinit(&grouper.keys);
}

void groups_deinit(struct groups *groups)
{
    ARRAY_FREE(&groups->list);
    ARRAY_FREE(&groups->leader_of_row);
}
