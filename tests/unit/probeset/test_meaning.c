#include "probeset/meaning.h"
#include "unit.h"

/* `fields` is a list separated by spaces. */
static struct error *interpret(const char *name, const char *fields, struct meaning *meaning)
{
    AUTO_FREE char *copy = must_strdup(fields);
    char *list[8];
    size_t count = 0;
    for (char *rest = *copy ? copy : NULL; rest;)
        list[count++] = strsep(&rest, " ");
    return meaning_of_event(name, false, list, count, meaning);
}

static struct meaning understood(const char *name, const char *fields)
{
    struct meaning meaning;
    assert_null(interpret(name, fields, &meaning));
    return meaning;
}

TEST(every_spelling_of_a_return)
{
    const char *const names[] = {
        "malloc_ret",           "malloc__return",   "malloc_ret__return",   "malloc_ret_1",
        "malloc_ret_1__return", "malloc__return_2", "__libc_malloc__return"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct meaning meaning = understood(names[i], "arg1");
        assert_string_equal(meaning.function, "malloc");
        assert_int_equal(meaning.phase, PHASE_RETURN);
        assert_int_equal(meaning.fields[OPERAND_RESULT], 0);
    }
}

TEST(fields_go_by_name_and_else_by_position)
{
    struct meaning swapped = understood("realloc", "bytes oldmem");
    assert_int_equal(swapped.fields[OPERAND_SIZE], 0);
    assert_int_equal(swapped.fields[OPERAND_HANDLE], 1);
    assert_int_equal(understood("realloc", "arg1 arg2").fields[OPERAND_SIZE], 1);
    assert_int_equal(understood("posix_memalign", "arg1 arg2 arg3").fields[OPERAND_SIZE], 2);
    assert_int_equal(understood("malloc", "n").fields[OPERAND_ELEMENTS], NO_FIELD);
}

TEST(a_missing_field_is_an_error_not_a_guess)
{
    const char *const cases[][2] = {
        {"malloc", ""}, {"calloc", "elem_size"}, {"memalign", "alignment"},
        {"free", ""},   {"malloc_ret", ""},      {"realloc", "bytes arg2"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error *error = interpret(cases[i][0], cases[i][1], &(struct meaning){0});
        assert_non_null(error);
        error_free(error);
    }
}

TEST(other_events_mean_nothing)
{
    const char *const names[] = {"kmalloc", "malloc_trim", "free_ret", "a__b__c", "__acquire__f"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(understood(names[i], "arg1").role, ROLE_NONE);
}

TEST(a_name_that_we_make_is_read_back)
{
    const char *const functions[] = {
        "open", "get_ret", "a::b<int>",
        "a_name_that_is_much_too_long_for_the_sixty_three_bytes_of_an_event"};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        char entry[EVENT_NAME_SIZE];
        char exit[EVENT_NAME_SIZE];
        meaning_event_name("the_longest_resource_nam", ROLE_ACQUIRE, PHASE_ENTRY, functions[i],
                           entry);
        meaning_event_name("the_longest_resource_nam", ROLE_ACQUIRE, PHASE_RETURN, functions[i],
                           exit);
        struct meaning first = understood(entry, "");
        struct meaning second = understood(exit, "result");
        assert_string_equal(first.resource, "the_longest_resource_nam");
        assert_string_equal(first.function, second.function);
        assert_true(first.phase == PHASE_ENTRY && second.phase == PHASE_RETURN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_return),
        cmocka_unit_test(fields_go_by_name_and_else_by_position),
        cmocka_unit_test(a_missing_field_is_an_error_not_a_guess),
        cmocka_unit_test(other_events_mean_nothing),
        cmocka_unit_test(a_name_that_we_make_is_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
