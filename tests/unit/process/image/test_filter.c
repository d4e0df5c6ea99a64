/* What an image keeps of made-up memory, and what it costs. */
#include "made_up.h"

#include "process/image/reader.h"

#define SIZE (3 * PART_SIZE)
#define WORDS (SIZE / WORD_SIZE)
#define HEAP UINT64_C(0x55d0c0000000)

static uint64_t random_word(uint64_t *seed)
{
    return random_below(seed, UINT64_C(1) << 32) << 32 | random_below(seed, UINT64_C(1) << 32);
}

TEST(a_whole_image_gives_back_every_word)
{
    uint64_t seed = 1;
    CLEANUP(made_up_deinit) struct made_up process = make_up_process();
    uint64_t *words = make_up_region(&process, HEAP + 5 * PAGE, SIZE, NULL);
    for (size_t i = 0; i < WORDS; i++)
        words[i] =
            (random_below(&seed, 2) ? HEAP : 0) ^ random_word(&seed) >> random_below(&seed, 64);
    process.image.is_whole = true;
    AUTO_FREE void *copy = must_alloc(1, SIZE);
    assert_true(image_read(read_made_up(&process), HEAP + 5 * PAGE, copy, SIZE));
    assert_memory_equal(copy, words, SIZE);
}

static void assert_keeps_little(uint64_t *words, struct made_up *process)
{
    for (size_t i = 1; i < WORDS; i += 26) {
        words[i] = 208 | 1;
        words[MIN(i + 1, WORDS - 1)] = HEAP + (i * 7919 % WORDS) * WORD_SIZE;
    }
    assert_in_range(image_releasable_bytes(read_made_up(process)), SIZE / 26 / 8 * 6,
                    SIZE * 7 / 100);
}

TEST(of_blocks_with_one_pointer_little_is_kept_whatever_else_they_have)
{
    uint64_t seed = 1;
    CLEANUP(made_up_deinit) struct made_up process = make_up_process();
    uint64_t *words = make_up_region(&process, HEAP, SIZE, NULL);
    assert_keeps_little(words, &process);
    memset(words, 0xff, SIZE);
    assert_keeps_little(words, &process);
    for (size_t i = 0; i < SIZE; i++)
        ((char *)words)[i] = (char)(' ' + random_below(&seed, 95));
    assert_keeps_little(words, &process);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = random_word(&seed);
    assert_keeps_little(words, &process);
    for (size_t i = 0; i < WORDS; i++)
        memcpy(&words[i], &(double){(double)random_below(&seed, 1000000) / 1e3}, WORD_SIZE);
    assert_keeps_little(words, &process);
}

TEST(an_arena_is_kept_though_its_total_is_larger_than_any_mapping)
{
    CLEANUP(made_up_deinit) struct made_up process = make_up_process();
    uint64_t *words = make_up_region(&process, HEAP, SIZE, NULL);
    words[0] = HEAP + 48;
    words[279] = words[280] = 5000 * MIB;
    uint64_t totals[2];
    assert_true(image_read(read_made_up(&process), HEAP + 279 * WORD_SIZE, totals, sizeof totals));
    assert_memory_equal(totals, &words[279], sizeof totals);
}

TEST(any_change_to_a_part_changes_its_hash)
{
    uint64_t seed = 1;
    static struct raw_part raw = {HEAP, .size = 2 * PAGE};
    for (int is_full = 0; is_full <= 1; is_full++) {
        for (size_t i = 0; i < 2 * PAGE_WORDS; i++)
            raw.words[i] = is_full ? HEAP + 16 * random_below(&seed, 1000000) : 0;
        CLEANUP(number_set_deinit) struct number_set hashes = {0};
        number_set_intern(&hashes, hash_raw_part(&raw));
        for (size_t bit = 0; bit < 2 * PAGE * 8; bit++) {
            raw.words[bit / 64] ^= UINT64_C(1) << bit % 64;
            assert_int_equal(number_set_intern(&hashes, hash_raw_part(&raw)), bit + 1);
            raw.words[bit / 64] ^= UINT64_C(1) << bit % 64;
        }
    }
}

TEST(equal_parts_of_two_images_are_kept_once)
{
    struct made_up processes[] = {make_up_process(), make_up_process()};
    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        uint64_t *words = make_up_region(&processes[i], HEAP, SIZE, NULL);
        words[100] = words[WORDS - 100] = HEAP;
        words[WORDS - 50] = HEAP + i * 16;
        read_made_up(&processes[i]);
    }
    struct process_image *image = &processes[1].image;
    image_share_parts(image, &processes[0].image);
    assert_int_equal(image_releasable_bytes(image), ARRAY_LAST(&image->parts)->bytes->size);
    made_up_deinit(&processes[0]);
    assert_int_equal(read_word(&(struct word_reader){.image = image}, HEAP + 800), HEAP);
    made_up_deinit(&processes[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_image_gives_back_every_word),
        cmocka_unit_test(of_blocks_with_one_pointer_little_is_kept_whatever_else_they_have),
        cmocka_unit_test(an_arena_is_kept_though_its_total_is_larger_than_any_mapping),
        cmocka_unit_test(any_change_to_a_part_changes_its_hash),
        cmocka_unit_test(equal_parts_of_two_images_are_kept_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
