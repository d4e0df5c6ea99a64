#include "base/cursor.h"
#include "base/intern.h"
#include "unit.h"

enum {
    KEYS = 300
};

static bool holds(const struct table *table, uint32_t hash, uint32_t wanted)
{
    TABLE_FOR_EACH_MATCH(id, table, hash)
        if (id == wanted)
            return true;
    return false;
}

/* Few distinct hashes, next to the wrap-around, make long runs that removal must keep whole. */
static uint32_t crowded_hash(uint32_t key)
{
    return key % 7 - 3;
}

TEST(table_agrees_with_an_array_of_flags)
{
    struct table table = {0};
    bool present[KEYS] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 3000; step++) {
        uint32_t key = (uint32_t)random_below(&seed, KEYS);
        (present[key] ? table_remove : table_insert)(&table, crowded_hash(key), key);
        present[key] = !present[key];
        for (uint32_t other = 0; other < KEYS; other++)
            assert_int_equal(holds(&table, crowded_hash(other), other), present[other]);
    }
    table_deinit(&table);
}

TEST(ids_count_up_in_order_of_arrival)
{
    struct string_set set = {0};
    assert_int_equal(string_set_intern(&set, "ab", 2), 0);
    assert_int_equal(string_set_intern(&set, "", 0), 1);
    assert_int_equal(string_set_intern(&set, "ab\0", 3), 2);
    assert_int_equal(string_set_intern(&set, "abc", 2), 0);
    assert_int_equal(string_set_find(&set, "a", 1), NO_ID);
    string_set_deinit(&set);
}

TEST(removal_keeps_ids_dense_and_in_step_with_the_callers_array)
{
    struct number_set set = {0};
    ARRAY(uint64_t) squares = {0};
    bool present[KEYS] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 3000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        uint32_t id = number_set_find(&set, key);
        assert_int_equal(id != NO_ID, present[key]);
        if (present[key]) {
            assert_int_equal(squares.items[id], key * key);
            number_set_remove(&set, id);
            ARRAY_REMOVE_UNORDERED(&squares, id);
        } else {
            assert_int_equal(number_set_add(&set, key), squares.count);
            ARRAY_PUSH(&squares, key * key);
        }
        present[key] = !present[key];
    }
    number_set_deinit(&set);
    ARRAY_FREE(&squares);
}

TEST(splice_replaces_a_stretch)
{
    ARRAY(char) text = {0};
    ARRAY_APPEND(&text, "abcdef", 7);
    ARRAY_SPLICE(&text, 1, 3, 1);
    text.items[1] = '-';
    assert_string_equal(text.items, "a-ef");
    ARRAY_FREE(&text);
}

TEST(a_cursor_stays_overrun)
{
    struct cursor cursor = cursor_over("\1\2\3\4\5", 5);
    assert_int_equal(cursor_u32(&cursor), 0x04030201);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.overrun);

    cursor = cursor_over("no end", 6);
    assert_string_equal(cursor_string(&cursor), "");
    cursor = cursor_over("12345678", 8);
    assert_null(cursor_take(&cursor, UINT64_C(1) << 61, 8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array_of_flags),
        cmocka_unit_test(ids_count_up_in_order_of_arrival),
        cmocka_unit_test(removal_keeps_ids_dense_and_in_step_with_the_callers_array),
        cmocka_unit_test(splice_replaces_a_stretch),
        cmocka_unit_test(a_cursor_stays_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
