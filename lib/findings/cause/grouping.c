#include "findings/cause/grouping.h"

#include "findings/cause/operations.h"
#include "findings/cause/suspects.h"
#include "findings/verdict/thresholds.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Sets of members, as a forest in which each points towards the root of its set. */
struct grouper {
    struct findings *findings;
    struct code_index *code;
    uint32_t *parents;
    struct number_set keys;
    ARRAY(uint32_t) first_of_key;
};

/* What a key is made of. */
enum tie {
    TIE_POOL,
    TIE_BRANCH,
    TIE_TWO_CALLERS,
    TIE_CALLER_AND_SIZE,
    TIE_LINE,
    TIE_PYTHON_LINE,
};

static uint32_t root_of(const struct grouper *grouper, uint32_t member)
{
    uint32_t *parents = grouper->parents;
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static void unite(const struct grouper *grouper, uint32_t one, uint32_t other)
{
    grouper->parents[root_of(grouper, one)] = root_of(grouper, other);
}

static void tie(struct grouper *grouper, const struct site_row *row, enum tie kind, uint64_t key)
{
    key = hash_mix(hash_mix(site_row_class(row), kind), key);
    uint32_t id = number_set_intern(&grouper->keys, key);
    if (id == grouper->first_of_key.count)
        ARRAY_PUSH(&grouper->first_of_key, row->member);
    unite(grouper, row->member, grouper->first_of_key.items[id]);
}

static bool has_one_size(const struct findings *findings, const struct site_row *row)
{
    return row->smallest == row->largest && findings->resource.has_sizes;
}

/* Blocks of one size are alike enough to need one caller less. */
static void tie_near_stacks(struct grouper *grouper)
{
    ARRAY_FOR_EACH(member, &grouper->findings->members) {
        const struct site_row *row = *member;
        struct near_code code = code_near(grouper->code, row->stack);
        if (row->pooled_with > 0)
            tie(grouper, row, TIE_POOL, row->pool);
        if (row->branch)
            tie(grouper, row, TIE_BRANCH, row->branch);
        if (code.python_line)
            tie(grouper, row, TIE_PYTHON_LINE, code.python_line);
        tie(grouper, row, TIE_TWO_CALLERS, code.with_two_callers);
        if (has_one_size(grouper->findings, row))
            tie(grouper, row, TIE_CALLER_AND_SIZE, hash_mix(code.with_caller, row->smallest));
    }
}

/* A line that leaks whoever calls it is itself at fault. If some callers free what it gives them,
 * the fault lies with each of the others. */
static void tie_guilty_lines(struct grouper *grouper, const struct ledger *ledger)
{
    const struct findings *findings = grouper->findings;
    CLEANUP(tally_deinit) struct tally leaks = {0};
    CLEANUP(tally_deinit) struct tally innocents = {0};
    ARRAY_FOR_EACH(row, &findings->members)
        if ((*row)->verdict == VERDICT_LEAK)
            tally_add(&leaks, code_near(grouper->code, (*row)->stack).line, 1);
    for (stack_id stack = 0; stack < ledger->sites.count && leaks.counts.count > 0; stack++) {
        uint32_t row = findings->row_of_stack.items[stack];
        if (ledger->sites.items[stack].frees >= MANY_FREES &&
            (row == NO_ID || findings->sites.items[row].verdict != VERDICT_LEAK))
            tally_add(&innocents, code_near(grouper->code, stack).line, 1);
    }
    ARRAY_FOR_EACH(member, &findings->members) {
        const struct site_row *row = *member;
        uint64_t line = code_near(grouper->code, row->stack).line;
        if (row->verdict != VERDICT_LEAK || tally_get(&innocents, line) > 0)
            continue;
        if (tally_get(&leaks, line) >= MANY_CALLERS)
            tie(grouper, row, TIE_LINE, line);
        else if (has_one_size(findings, row))
            tie(grouper, row, TIE_LINE, hash_mix(line, row->smallest));
    }
}

/* The blocks like those of its weightiest site, whoever called for them. */
static double leading_blocks(const struct grouper *grouper, const struct finding *finding)
{
    const struct site_row *leader = finding->members[0];
    const uint64_t line = code_near(grouper->code, leader->stack).line;
    uint64_t blocks = 0;
    for (size_t i = 0; i < finding->member_count; i++) {
        const struct site_row *row = finding->members[i];
        if (row->smallest == leader->smallest && code_near(grouper->code, row->stack).line == line)
            blocks += row->site->held.blocks;
    }
    return (double)blocks;
}

/* One kept object is several blocks, which come from any code and at any time. So leaks are one if
 * they have one owner and as many blocks. Only a loss of several kinds is a structure. */
static bool have_one_owner(const struct grouper *grouper, const struct finding *one,
                           const struct finding *other)
{
    const struct findings *findings = grouper->findings;
    if (one->reach.tested.blocks < FEW_SURVIVORS || other->reach.tested.blocks < FEW_SURVIVORS)
        return false;
    const struct block_kind *a = &findings->scan.closing.result.kinds.items[one->reach.kind];
    const struct block_kind *b = &findings->scan.closing.result.kinds.items[other->reach.kind];
    const double blocks = leading_blocks(grouper, one);
    return a->is_lost == b->is_lost && a->owner == b->owner && a->group != b->group &&
           fabs(blocks - leading_blocks(grouper, other)) <= MINOR_SHARE * blocks;
}

static void tie_by_owner(const struct grouper *grouper)
{
    enum {
        MOST_LEAKS = 64
    };
    const struct finding *list = grouper->findings->list.items;
    for (size_t i = 0;
         i < MIN(grouper->findings->list.count, MOST_LEAKS) && list[i].verdict == VERDICT_LEAK; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (have_one_owner(grouper, &list[earlier], &list[i]))
                unite(grouper, list[earlier].members[0]->member, list[i].members[0]->member);
}

/* A few lost bytes must not push a large suspect off the screen, nor the reverse. */
static uint64_t bytes_to_look_into(const struct finding *finding)
{
    const struct reach *reach = &finding->reach;
    return finding->is_suspect
               ? finding->held.bytes - finding->ended.bytes + reach->older_lost.bytes
               : reach->lost.bytes + reach->older_lost.bytes;
}

/* With the free memory that its blocks keep from being returned. */
static uint64_t bytes_kept(const struct finding *finding)
{
    return finding->held.bytes - finding->ended.bytes + (uint64_t)finding->reach.pinned;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    bool a_leaks = a->verdict == VERDICT_LEAK;
    bool b_leaks = b->verdict == VERDICT_LEAK;
    return COMPARE(b_leaks, a_leaks)
               ?: COMPARE(losing_rate(&b->reach, b->bytes_per_second), losing_rate(&a->reach, a->bytes_per_second))
               ?: (a_leaks ? COMPARE(b->bytes_per_second, a->bytes_per_second) : 0)
               ?: COMPARE(bytes_to_look_into(b), bytes_to_look_into(a))
               ?: COMPARE(b->is_suspect, a->is_suspect)
               ?: COMPARE(bytes_kept(b), bytes_kept(a))
               ?: COMPARE(b->held.bytes, a->held.bytes)
               ?: COMPARE(a->members[0]->member, b->members[0]->member);
}

static void rank_findings(struct findings *findings)
{
    ARRAY_SORT(&findings->list, compare_findings);
    ARRAY_FOR_EACH(finding, &findings->list)
        for (size_t i = 0; i < finding->member_count; i++)
            findings->members.items[finding->members[i]->member]->finding =
                (uint32_t)(finding - findings->list.items);
}

/* One for each set. Members are in the order of their sites, so the weightiest leads. */
static void list_findings(const struct grouper *grouper)
{
    struct findings *findings = grouper->findings;
    AUTO_FREE uint32_t *number_of_root = must_alloc(findings->members.count + 1, sizeof(uint32_t));
    ARRAY_FREE(&findings->list);
    ARRAY_FOR_EACH(row, &findings->members) {
        uint32_t *number = &number_of_root[root_of(grouper, (*row)->member)];
        *number = *number ?: (uint32_t)findings->list.count + 1;
        (*row)->finding = *number - 1;
        finding_add(ARRAY_AT_GROWING(&findings->list, (*row)->finding), *row);
    }
    ARRAY_RESERVE(&findings->member_room, findings->members.count + 1);
    const struct site_row **room = findings->member_room.items;
    ARRAY_FOR_EACH(finding, &findings->list) {
        finding->members = room;
        room += finding->member_count;
        finding->member_count = 0;
    }
    ARRAY_FOR_EACH(row, &findings->members) {
        struct finding *finding = &findings->list.items[(*row)->finding];
        finding->members[finding->member_count++] = *row;
    }
    rank_findings(findings);
}

/* From the code nearest to the allocator, so that another run gives the same id though it may
 * have other stacks. Of two that would clash, the one that ranks higher keeps it. */
static void assign_ids(struct findings *findings, struct code_index *code)
{
    CLEANUP(number_set_deinit) struct number_set taken = {0};
    ARRAY_FOR_EACH(finding, &findings->list) {
        uint64_t key = UINT64_MAX;
        for (size_t i = 0; i < finding->member_count; i++)
            key = MIN(key, code_near(code, finding->members[i]->stack).with_two_callers);
        key = hash_mix(key, finding->smallest == finding->largest ? finding->smallest : 0);
        while (number_set_find(&taken, key >> 32) != NO_ID)
            key = hash_mix(key, finding->members[0]->fingerprint);
        number_set_add(&taken, key >> 32);
        snprintf(finding->id, sizeof finding->id, "%08" PRIx64, key >> 32);
    }
}

void group_sites(struct findings *findings, const struct ledger *ledger, struct code_index *code)
{
    AUTO_FREE uint32_t *parents = must_alloc(findings->members.count + 1, sizeof *parents);
    for (uint32_t member = 0; member < findings->members.count; member++)
        parents[member] = member;
    struct grouper grouper = {findings, code, parents, .keys = {.table = {0}}};
    tie_near_stacks(&grouper);
    tie_guilty_lines(&grouper, ledger);
    number_set_deinit(&grouper.keys);
    ARRAY_FREE(&grouper.first_of_key);
    list_findings(&grouper);

    AUTO_FREE finding_pair_array pairs = find_operations(findings);
    ARRAY_FOR_EACH(pair, &pairs)
        unite(&grouper, pair->one->members[0]->member, pair->other->members[0]->member);
    tie_by_owner(&grouper);
    if (pairs.count > 0 || scan_summary_has_result(&findings->scan))
        list_findings(&grouper);
    find_suspects(findings);
    rank_findings(findings);
    assign_ids(findings, code);
}
