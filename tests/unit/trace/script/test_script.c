#include "base/memory.h"
#include "trace/script/frame.h"
#include "trace/script/line.h"
#include "unit.h"

#include <stdlib.h>

static void assert_span(struct span span, const char *expected)
{
    AUTO_FREE char *text = must_copy_text(span.at, span_length(span));
    assert_string_equal(text, expected);
}

TEST(any_column_may_be_absent_and_comm_may_hold_anything)
{
    static const struct {
        const char *columns, *comm;
        int32_t pid, tid;
        nanoseconds time;
        uint64_t period;
    } cases[] = {
        {"jq 7 [001] 5.000125:", "jq", 0, 7, 5000125000, 0},
        {"      jq 6/7 [001] 5.000000125:    1", "jq", 6, 7, 5000000125, 1},
        {"Web Worker 12 6/7 5.5:", "Web Worker 12", 6, 7, 5500000000, 0},
        {"a [002] 9 7 [001] 5.5: 250", "a [002] 9", 0, 7, 5500000000, 250},
        {"kworker/0:1 7 [-01]", "kworker/0:1", 0, 7, 0, 0},
        {"x: (f) 7 5.5:", "x: (f)", 0, 7, 5500000000, 0},
        {":-1 -1/-1 [000] 5.5:", ":-1", -1, -1, 5500000000, 0},
        {"jq 7 [001] U 2024-05-06 07:08:09.123456 5.5:", "jq", 0, 7, 5500000000, 0},
        {"jq 7 1", "jq", 0, 7, 0, 1},
        {"7", "", 0, 7, 0, 0},
        {"jq 5.5:", "jq", 0, 0, 5500000000, 0},
        {"", "", 0, 0, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = must_format("%s probe:free: (7f00) mem=0x10", cases[i].columns);
        struct script_line line;
        assert_true(script_parse_line(span_of(text), &line));
        assert_span(line.comm, cases[i].comm);
        assert_span(line.event, "probe:free");
        assert_span(line.rest, " (7f00) mem=0x10");
        assert_int_equal(line.pid, cases[i].pid);
        assert_int_equal(line.tid, cases[i].tid);
        assert_int_equal(line.time, cases[i].time);
        assert_int_equal(line.period, cases[i].period);
    }
}

TEST(other_events_need_a_column_before_them)
{
    struct script_line line;
    assert_true(script_parse_line(span_of("jq 7 5.5: 99 cycles:u: 4005d0 main"), &line));
    assert_span(line.event, "cycles:u");
    assert_true(script_parse_line(span_of("jq 7 5.5: PERF_RECORD_LOST lost 3"), &line));
    assert_true(line.is_sideband);
    assert_span(line.event, "PERF_RECORD_LOST lost 3");

    static const char *const strays[] = {"", "Warning:", "perf: no such file", "me@box:~$ ls",
                                         "\t 4005d0 ns::f(int) (/bin/a)"};
    for (size_t i = 0; i < COUNT_OF(strays); i++)
        assert_false(script_parse_line(span_of(strays[i]), &line));
}

TEST(fields_are_hex_or_decimal_and_others_are_passed_over)
{
    struct script_probe probe;
    assert_true(script_parse_probe(
        span_of(" (7f00 <- 55aa) a=0xfF s=\"x y=3\" b=-2 f=(fault) big=0x10000000000000000 "
                "c=18446744073709551615 55aa main"),
        &probe));
    assert_true(probe.is_return);
    assert_int_equal(probe.caller, 0x55aa);

    static const char *const names[] = {"a", "b", "c"};
    static const uint64_t values[] = {255, UINT64_MAX - 1, UINT64_MAX};
    struct span name;
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_true(script_next_field(&probe.fields, &name, &value));
        assert_span(name, names[i]);
        assert_int_equal(value, values[i]);
    }
    assert_false(script_next_field(&probe.fields, &name, &value));
    assert_span(probe.fields, " 55aa main");
}

TEST(frames)
{
    static const struct {
        const char *text, *symbol, *module;
        uint64_t offset;
        bool is_inlined, is_unmapped;
    } cases[] = {
        {"\t   1a main+0x31 (/bin/a)", "main", "/bin/a", 0x31, false, false},
        {"1a main (/my dir/a (deleted))\r", "main", "/my dir/a (deleted)", 0, false, false},
        {"1a f(int, void (*)(int))", "f(int, void (*)(int))", "", 0, false, false},
        {"1a operator+(a const&)+0x2 (inlined)", "operator+(a const&)", "", 2, true, false},
        {"1a [unknown] (/bin/a)", "", "/bin/a", 0, false, false},
        {"1a [unknown] ([unknown])", "", "", 0, false, true},
        {"1a", "", "", 0, false, false},
    };
    struct script_frame frame;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(script_parse_frame(span_of(cases[i].text), &frame));
        assert_int_equal(frame.address, 0x1a);
        assert_span(frame.symbol, cases[i].symbol);
        assert_span(frame.module, cases[i].module);
        assert_int_equal(frame.symbol_offset, cases[i].offset);
        assert_int_equal(frame.is_inlined, cases[i].is_inlined);
        assert_int_equal(frame.is_unmapped, cases[i].is_unmapped);
    }
    assert_false(script_parse_frame(span_of("  a.c:12"), &frame));
}

TEST(a_source_line_belongs_to_the_frame_above_it)
{
    struct span lines =
        span_of("\t1a f\n  a.c:12 (inlined)\n\t2b g\n  libc.so[2b]\n\t3c h\n  ??:0");
    struct script_frame frame;
    assert_true(script_next_frame(&lines, &frame));
    assert_span(frame.file, "a.c");
    assert_true(frame.line == 12 && frame.is_inlined);
    for (uint64_t address = 0x2b; address <= 0x3c; address += 0x11) {
        assert_true(script_next_frame(&lines, &frame));
        assert_int_equal(frame.address, address);
        assert_span(frame.file, "");
    }
    assert_false(script_next_frame(&lines, &frame));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_column_may_be_absent_and_comm_may_hold_anything),
        cmocka_unit_test(other_events_need_a_column_before_them),
        cmocka_unit_test(fields_are_hex_or_decimal_and_others_are_passed_over),
        cmocka_unit_test(frames),
        cmocka_unit_test(a_source_line_belongs_to_the_frame_above_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
