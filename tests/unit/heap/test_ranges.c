/* Address ranges, against a model that keeps the owner of every page. */
#include "heap/ranges.h"
#include "heap/rewind.h"
#include "unit.h"

enum {
    PAGES = 96,
    SITES = 4,
    STEPS = 250,
    RUNS = 200
};

#define BASE UINT64_C(0x7f0000000000)
#define PAGE UINT64_C(16384)

/* The position of the mapping that owns each page, or 0. */
struct pages {
    uint64_t owners[PAGES];
};

static struct holding count_held(const struct pages *pages)
{
    struct holding held = {0};
    for (size_t i = 0; i < PAGES; i++) {
        held.bytes += pages->owners[i] ? PAGE : 0;
        held.blocks += pages->owners[i] && (i == 0 || pages->owners[i - 1] != pages->owners[i]);
    }
    return held;
}

static void assert_same(const struct ledger *ledger, const struct pages *pages)
{
    struct pages seen = {{0}};
    uint64_t by_site[SITES] = {0};
    uint64_t by_size[PAGES + 1] = {0};
    HEAP_FOR_EACH_BLOCK(block, ledger->heaps.items[0]) {
        by_site[block->site] += block->size;
        by_size[block->size / PAGE]++;
        for (uint64_t at = block->address; at < block->address + block->size; at += PAGE) {
            assert_int_equal(seen.owners[(at - BASE) / PAGE], 0);
            seen.owners[(at - BASE) / PAGE] = block->position;
        }
    }
    assert_memory_equal(&seen, pages, sizeof seen);
    assert_int_equal(ledger->totals.allocations - ledger->totals.frees, count_held(pages).blocks);
    for (uint64_t count = 1; count <= PAGES; count++)
        assert_true(tally_get(&ledger->allocations_of_size, count * PAGE) >= by_size[count]);
    assert_int_equal(ledger->totals.held.bytes, count_held(pages).bytes);
    assert_int_equal(ledger->totals.held.blocks, count_held(pages).blocks);
    for (size_t i = 0; i < ledger->sites.count; i++)
        assert_int_equal(ledger->sites.items[i].held.bytes, by_site[i]);
}

static void take_step(struct ledger *ledger, struct pages *pages, uint64_t *seed, uint64_t position)
{
    uint64_t first = random_below(seed, PAGES);
    uint64_t longest = random_below(seed, 2) ? 4 : 30;
    uint64_t count = 1 + random_below(seed, MIN(PAGES - first, longest));
    uint64_t start = BASE + first * PAGE;
    uint64_t length = count * PAGE - random_below(seed, PAGE);
    struct heap *heap = ledger_heap(ledger, 1);
    if (random_below(seed, 2)) {
        ranges_map(ledger, heap,
                   (struct block){start, length, position, position, position % SITES, 1});
        for (uint64_t i = first; i < first + count; i++)
            pages->owners[i] = position;
        return;
    }

    /* The call may have been entered before the latest mappings were made. */
    uint64_t delay = random_below(seed, 4);
    uint64_t entered = position - MIN(position, delay);
    bool was_mapped = false;
    for (uint64_t i = first; i < first + count; i++) {
        was_mapped |= pages->owners[i] != 0;
        if (pages->owners[i] <= entered)
            pages->owners[i] = 0;
    }
    assert_int_equal(ranges_unmap(ledger, heap, start, length, entered, position), was_mapped);
}

TEST(ranges_agree_with_pages_at_each_step_and_at_the_peak)
{
    for (uint64_t run = 0; run < RUNS; run++) {
        uint64_t seed = run;
        struct ledger ledger = {.page_size = PAGE, .rewind = rewind_create()};
        struct pages pages = {{0}};
        struct pages at_peak = pages;
        for (uint64_t position = 1; position <= STEPS; position++) {
            take_step(&ledger, &pages, &seed, position);
            assert_same(&ledger, &pages);
            if (count_held(&pages).bytes > count_held(&at_peak).bytes)
                at_peak = pages;
        }
        ledger_finish(&ledger);
        rewind_to_peak(&ledger);
        assert_same(&ledger, &at_peak);
        ledger_deinit(&ledger);
    }
}

TEST(a_length_cannot_wrap_round_the_address_space)
{
    struct ledger ledger = {.page_size = PAGE};
    struct heap *heap = ledger_heap(&ledger, 1);
    ranges_map(&ledger, heap, (struct block){.address = PAGE, .size = 1});
    ranges_map(&ledger, heap, (struct block){.address = BASE, .size = 1});
    assert_true(ranges_unmap(&ledger, heap, BASE, UINT64_MAX, 1, 1));
    assert_int_equal(ledger.totals.held.bytes, PAGE);
    assert_non_null(heap_find(heap, PAGE));
    ledger_deinit(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_agree_with_pages_at_each_step_and_at_the_peak),
        cmocka_unit_test(a_length_cannot_wrap_round_the_address_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
