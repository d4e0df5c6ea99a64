#include "unit.h"

#include "monitor/history.h"
#include "scan/snapshots/transfer.h"

/* The bundled history is of a small program, so all its numbers are small. */
TEST(a_frame_of_a_large_program_is_kept_whole)
{
    const struct location frame = {.function = "sqlite3VdbeExec",
                                   .file = "sqlite3.c",
                                   .module = "/usr/bin/server",
                                   .offset = UINT64_C(5) << 32,
                                   .function_key = UINT64_MAX,
                                   .line = 250000,
                                   .frame = 3000000,
                                   .is_inlined = true};
    CLEANUP(blocks_origin_deinit) struct blocks_origin written = {0};
    ARRAY_PUSH(&written.frames, frame);
    AUTO_FREE byte_array bytes = {0};
    transfer_blocks_origin(&(struct transfer){.out = &bytes}, &written);

    CLEANUP(blocks_origin_deinit) struct blocks_origin read = {0};
    struct transfer reading = {.in = cursor_over(bytes.items, bytes.count),
                               .room = &(uint64_t){MIB}};
    transfer_blocks_origin(&reading, &read);
    assert_false(reading.is_damaged);
    assert_int_equal(read.frames.count, 1);
    const struct location *found = read.frames.items;
    assert_string_equal(found->function, frame.function);
    assert_string_equal(found->file, frame.file);
    assert_string_equal(found->module, frame.module);
    assert_int_equal(found->offset, frame.offset);
    assert_int_equal(found->function_key, frame.function_key);
    assert_int_equal(found->line, frame.line);
    assert_int_equal(found->frame, frame.frame);
    assert_true(found->is_inlined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_of_a_large_program_is_kept_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
