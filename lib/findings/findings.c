#include "findings/findings.h"

#include "findings/judging.h"

#include <inttypes.h>
#include <stdio.h>

static int compare_size_rows(const void *left, const void *right)
{
    const struct size_row *a = left;
    const struct size_row *b = right;
    return COMPARE(b->held.bytes, a->held.bytes) ?: COMPARE(b->size, a->size);
}

static int compare_fingerprints(const void *left, const void *right)
{
    const struct site_row *a = left;
    const struct site_row *b = right;
    return COMPARE(a->fingerprint, b->fingerprint) ?: COMPARE(a->stack, b->stack);
}

static double leak_rate(const struct site_row *row)
{
    return row->verdict == VERDICT_LEAK ? row->bytes_per_second : -1;
}

static int compare_site_rows(const void *left, const void *right)
{
    const struct holding *a = &((const struct site_row *)left)->site->held;
    const struct holding *b = &((const struct site_row *)right)->site->held;
    return COMPARE(leak_rate(right), leak_rate(left)) ?: COMPARE(b->bytes, a->bytes) ?: COMPARE(b->blocks, a->blocks) ?: compare_fingerprints(left, right);
}

static void list_sites(struct findings *findings)
{
    for (uint32_t stack = 0; stack < findings->ledger->sites.count; stack++) {
        const struct site *site = &findings->ledger->sites.items[stack];
        if (site->allocations == 0)
            continue;
        enum stack_end end = backtrace_end(findings->symbolizer, stack);
        findings->allocations_by_end[end] += site->allocations;
        if (site->held.blocks > 0)
            ARRAY_PUSH(&findings->sites, (struct site_row){.stack = stack,
                                                           .site = site,
                                                           .fingerprint = backtrace_fingerprint(
                                                               findings->symbolizer, stack),
                                                           .end = end,
                                                           .smallest = UINT64_MAX});
    }
}

static void assign_ids(struct findings *findings)
{
    ARRAY_SORT(&findings->sites, compare_fingerprints);
    struct site_row *rows = findings->sites.items;
    for (size_t i = 0; i < findings->sites.count; i++) {
        /* Stacks that differ only in what randomization moves have one fingerprint. */
        if (i > 0 && rows[i].fingerprint <= rows[i - 1].fingerprint)
            rows[i].fingerprint = rows[i - 1].fingerprint + 1;
        snprintf(rows[i].id, SITE_ID_SIZE, "%016" PRIx64, rows[i].fingerprint);
    }
    for (size_t i = 0; i < findings->sites.count; i++) {
        bool clashes = (i > 0 && memcmp(rows[i].id, rows[i - 1].id, 8) == 0) ||
                       (i + 1 < findings->sites.count &&
                        rows[i].fingerprint >> 32 == rows[i + 1].fingerprint >> 32);
        if (!clashes)
            rows[i].id[8] = '\0';
    }
}

static void suppress(struct findings *findings, struct suppressions *suppressions)
{
    struct ledger *ledger = &findings->replay->chosen->ledger;
    AUTO_FREE bool *is_hidden = must_alloc(ledger->sites.count + 1, sizeof *is_hidden);
    location_array locations = {0};
    size_t kept = 0;
    ARRAY_FOR_EACH(row, &findings->sites) {
        locations.count = 0;
        symbolize_stack(findings->symbolizer, row->stack, &locations);
        struct suppression *rule = suppressions_match(suppressions, &locations);
        if (!rule) {
            findings->sites.items[kept++] = *row;
            continue;
        }
        is_hidden[row->stack] = true;
        rule->sites++;
        rule->held.bytes += row->site->held.bytes;
        rule->held.blocks += row->site->held.blocks;
    }
    findings->suppressed_sites = findings->sites.count - kept;
    findings->sites.count = kept;
    ledger_hide_sites(ledger, is_hidden);
    ARRAY_FREE(&locations);
}

static void index_sites(struct findings *findings)
{
    for (uint32_t row = 0; row < findings->sites.count; row++)
        *ARRAY_AT_GROWING(&findings->row_of_stack, findings->sites.items[row].stack) = row;
}

static void tally_block(struct findings *findings, struct number_set *sizes,
                        const struct block *block)
{
    struct size_row *size =
        ARRAY_AT_GROWING(&findings->sizes, number_set_intern(sizes, block->size));
    size->size = block->size;
    size->held.bytes += block->size;
    size->held.blocks++;

    struct site_row *site = &findings->sites.items[findings->row_of_stack.items[block->site]];
    site->smallest = MIN(site->smallest, block->size);
    site->largest = MAX(site->largest, block->size);
}

static void tally_blocks(struct findings *findings)
{
    struct number_set sizes = {0};
    ARRAY_RESERVE(&sizes.numbers, findings->sites.count + 1);
    ARRAY_FOR_EACH(heap, &findings->ledger->heaps)
        HEAP_FOR_EACH_BLOCK(block, *heap)
            tally_block(findings, &sizes, block);
    number_set_deinit(&sizes);

    ARRAY_FOR_EACH(row, &findings->sizes)
        row->allocations = ledger_allocations_of_size(findings->ledger, row->size);
    ARRAY_SORT(&findings->sizes, compare_size_rows);
}

void findings_init(struct findings *findings, struct replay *replay,
                   const struct findings_options *options)
{
    *findings = (struct findings){
        .replay = replay,
        .resource = replay->chosen,
        .ledger = &replay->chosen->ledger,
        .suppressions = options->suppressions,
        .symbolizer = must_alloc(1, sizeof *findings->symbolizer),
    };
    bool has_rules = options->suppressions && options->suppressions->rules.count > 0;
    /* A rule may name any frame's file, and must hide the same sites in every format. */
    *findings->symbolizer = (struct symbolizer){.modules = &replay->modules,
                                                .stacks = &replay->stacks,
                                                .is_brief = options->is_brief && !has_rules};
    list_sites(findings);
    assign_ids(findings);
    if (has_rules)
        suppress(findings, options->suppressions);
    index_sites(findings);
    tally_blocks(findings);
    judge_sites(findings, options->cycles);
    ARRAY_SORT(&findings->sites, compare_site_rows);
    index_sites(findings);
}

void findings_deinit(struct findings *findings)
{
    symbolizer_deinit(findings->symbolizer);
    free(findings->symbolizer);
    ARRAY_FREE(&findings->sizes);
    ARRAY_FREE(&findings->sites);
    ARRAY_FREE(&findings->row_of_stack);
}

void findings_check_modules(struct findings *findings, size_t site_count)
{
    struct replay *replay = findings->replay;
    for (size_t row = 0; row < MIN(site_count, findings->sites.count); row++) {
        struct stack stack = stacks_get(&replay->stacks, findings->sites.items[row].stack);
        for (size_t i = 0; i < stack.depth; i++) {
            const struct frame *frame = stacks_frame(&replay->stacks, stack.frames[i]);
            if (!frame->is_from_text && frame->module != NO_ID)
                module_open(replay->modules.list.items[frame->module]);
        }
    }
    modules_report_problems(&replay->modules, &replay->warnings);
}

void findings_describe(const struct findings *findings, const struct site_row *row,
                       struct site_description *description)
{
    *description = (struct site_description){0};
    symbolize_stack(findings->symbolizer, row->stack, &description->locations);
    description->owner = backtrace_owner(&description->locations);
    if (description->locations.count > 0 && row->smallest == row->largest &&
        findings->resource->has_sizes && !findings->resource->has_ranges)
        description->type_count =
            backtrace_find_types(findings->symbolizer, &description->locations, row->smallest,
                                 description->types, MAX_TYPE_CANDIDATES);
}

void site_description_deinit(struct site_description *description)
{
    ARRAY_FREE(&description->locations);
}

static int compare_block_rows(const void *left, const void *right)
{
    const struct block *a = ((const struct block_row *)left)->block;
    const struct block *b = ((const struct block_row *)right)->block;
    return COMPARE(a->position, b->position) ?: COMPARE(a->address, b->address);
}

block_row_array findings_list_blocks(const struct findings *findings)
{
    block_row_array rows = {0};
    ARRAY_FOR_EACH(heap, &findings->ledger->heaps)
        HEAP_FOR_EACH_BLOCK(block, *heap)
            ARRAY_PUSH(&rows, (struct block_row){block, (*heap)->pid});
    ARRAY_SORT(&rows, compare_block_rows);
    return rows;
}
