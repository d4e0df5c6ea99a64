#include "findings/grouping.h"

enum {
    NEAR_FRAMES = 3, /* beyond the wrappers: the function that allocates, and two callers */
    MAX_WRAPPERS = 12,
    NAMELESS_WRAPPERS = 2, /* in a stripped file, the innermost frames are likely to be */
};

enum frame_kind {
    FRAME_UNSEEN,
    FRAME_WRAPPER,
    FRAME_NAMELESS,
    FRAME_OWN
};

struct grouper {
    const struct findings *findings;
    ARRAY(uint8_t) kinds; /* by frame */
    struct string_set keys;
    ARRAY(uint32_t) group_of_key; /* one more than its index, or 0 */
    uint32_t count;
};

struct key {
    uint64_t size;
    uint32_t verdict;
    frame_id frames[MAX_WRAPPERS + NEAR_FRAMES];
};

static enum frame_kind kind_of(struct grouper *grouper, frame_id frame)
{
    uint8_t *kind = ARRAY_AT_GROWING(&grouper->kinds, frame);
    if (*kind == FRAME_UNSEEN) {
        const char *function = symbolizer_quick_name(grouper->findings->symbolizer, frame);
        struct location location = {.role = (uint8_t)code_role_of(function, NULL, NULL)};
        *kind = !function                         ? FRAME_NAMELESS
                : is_allocator_wrapper(&location) ? FRAME_WRAPPER
                                                  : FRAME_OWN;
    }
    return *kind;
}

static struct stack stack_of(const struct findings *findings, const struct site_row *row)
{
    return stacks_get(findings->symbolizer->stacks, row->stack);
}

static size_t count_wrappers(struct grouper *grouper, struct stack stack)
{
    size_t count = 0;
    for (; count < MIN(stack.depth, MAX_WRAPPERS); count++) {
        enum frame_kind kind = kind_of(grouper, stack.frames[count]);
        if (kind == FRAME_OWN || (kind == FRAME_NAMELESS && count >= NAMELESS_WRAPPERS))
            break;
    }
    return count;
}

static uint32_t intern_key(struct grouper *grouper, struct key key, struct stack stack,
                           size_t depth)
{
    depth = MIN(depth, stack.depth);
    for (size_t i = 0; i < depth; i++)
        key.frames[i] = stack.frames[i];
    uint32_t id = string_set_intern(&grouper->keys, &key,
                                    offsetof(struct key, frames) + depth * sizeof *key.frames);
    (void)ARRAY_AT_GROWING(&grouper->group_of_key, id);
    return id;
}

static uint32_t find_group(struct grouper *grouper, const struct site_row *row)
{
    struct stack stack = stack_of(grouper->findings, row);
    size_t near = count_wrappers(grouper, stack) + NEAR_FRAMES;
    uint32_t by_frames = intern_key(grouper, (struct key){.verdict = row->verdict}, stack, near);
    /* Blocks of one size are alike enough to need one frame less. */
    uint32_t by_size = by_frames;
    if (row->smallest == row->largest && grouper->findings->resource.has_sizes)
        by_size = intern_key(grouper, (struct key){.size = row->smallest, .verdict = row->verdict},
                             stack, near - 1);

    uint32_t *groups = grouper->group_of_key.items;
    uint32_t group = groups[by_frames] ?: groups[by_size] ?: ++grouper->count;
    groups[by_frames] = group;
    groups[by_size] = groups[by_size] ?: group;
    return group - 1;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    bool a_leaks = a->verdict == VERDICT_LEAK;
    bool b_leaks = b->verdict == VERDICT_LEAK;
    return COMPARE(b_leaks, a_leaks)
               ?: (a_leaks ? COMPARE(b->bytes_per_second, a->bytes_per_second) : 0)
               ?: COMPARE(b->is_suspect, a->is_suspect)
               ?: COMPARE(b->held.bytes, a->held.bytes) ?: COMPARE(a->members[0], b->members[0]);
}

void group_sites(struct findings *findings)
{
    struct grouper grouper = {.findings = findings};
    ARRAY_FOR_EACH(row, &findings->sites) {
        row->finding = find_group(&grouper, row);
        finding_add(ARRAY_AT_GROWING(&findings->list, row->finding), row);
    }
    ARRAY_RESERVE(&findings->members, findings->sites.count + 1);
    ARRAY_FOR_EACH(finding, &findings->list) {
        finding->members = findings->members.items + findings->members.count;
        findings->members.count += finding->member_count;
        finding->member_count = 0;
        enum reason reason = finding->judgement.reason;
        finding->is_suspect = finding->verdict == VERDICT_UNDECIDED && reason != REASON_TOO_FEW &&
                              reason != REASON_TOO_RECENT;
        findings->growth.findings[finding->verdict]++;
    }
    ARRAY_FOR_EACH(row, &findings->sites) {
        struct finding *finding = &findings->list.items[row->finding];
        finding->members[finding->member_count++] = row;
    }
    ARRAY_SORT(&findings->list, compare_findings);
    for (uint32_t i = 0; i < findings->list.count; i++)
        for (size_t k = 0; k < findings->list.items[i].member_count; k++)
            findings->sites.items[findings->list.items[i].members[k] - findings->sites.items]
                .finding = i;
    ARRAY_FREE(&grouper.kinds);
    ARRAY_FREE(&grouper.group_of_key);
    string_set_deinit(&grouper.keys);
}
