/* Cuts and damages the fuzzers' seeds at every byte. */
#include "base/io/file.h"
#include "trace/delivery.h"
#include "trace/trace.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

struct outcome {
    bool failed, truncated;
    size_t warnings;
    ARRAY(uint64_t) samples; /* a digest of each */
};

static struct error *select_last_field(void *context, uint16_t event, const struct event_type *type,
                                       struct selection *selection)
{
    (void)context;
    (void)event;
    *selection = (struct selection){
        {(uint8_t)(type->fields.count - 1)}, type->fields.count > 0, .stack = true};
    return NULL;
}

static void collect(void *context, struct delivery *delivery)
{
    struct outcome *outcome = context;
    for (const struct record *record; (record = delivery_take(delivery));)
        if (record->kind == RECORD_SAMPLE)
            ARRAY_PUSH(&outcome->samples,
                       record->time * 31 + (record->value_count ? record->words[0] : 0));
}

static struct outcome read_bytes(const char *bytes, size_t size)
{
    AUTO_CLOSE int file = memfd_create("trace", 0);
    assert_int_equal(write_fully(file, bytes, size), size);
    AUTO_FREE char *path = must_format("/proc/self/fd/%d", file);

    struct outcome outcome = {0};
    struct trace_facts facts = {0};
    struct warnings warnings = {0};
    struct error *error =
        trace_read(&(struct trace_source){.paths = &(const char *){path}, .path_count = 1},
                   &(struct trace_consumer){&outcome, select_last_field, .deliver = collect},
                   &facts, &warnings);
    outcome.failed = error != NULL;
    outcome.truncated = facts.truncated;
    outcome.warnings = warnings.messages.count;
    error_free(error);
    warnings_deinit(&warnings);
    trace_facts_deinit(&facts);
    return outcome;
}

static char *load(const char *name, size_t *size)
{
    AUTO_FREE char *path = must_format("%s/%s", getenv("FUZZ_CORPUS"), name);
    char *bytes = NULL;
    assert_null(read_file(path, MIB, &bytes, size));
    return bytes;
}

static bool holds(const struct outcome *outcome, uint64_t digest)
{
    ARRAY_FOR_EACH(sample, &outcome->samples)
        if (*sample == digest)
            return true;
    return false;
}

/* Only some forms say how long they are; the others may be cut between records unnoticed. */
static void check_cuts(const char *name, bool knows_its_length)
{
    size_t size = 0;
    AUTO_FREE char *bytes = load(name, &size);
    struct outcome whole = read_bytes(bytes, size);
    assert_false(whole.failed || whole.truncated || whole.samples.count == 0);
    for (size_t kept = 0; kept < size; kept++) {
        struct outcome cut = read_bytes(bytes, kept);
        if (knows_its_length)
            assert_true(cut.failed || cut.truncated);
        assert_true(cut.failed || !cut.truncated || cut.warnings > 0);
        ARRAY_FOR_EACH(sample, &cut.samples)
            assert_true(holds(&whole, *sample));
        ARRAY_FREE(&cut.samples);
    }
    ARRAY_FREE(&whole.samples);
}

TEST(a_cut_never_invents_or_alters_an_event)
{
    check_cuts("perf_data/file", true);
    check_cuts("perf_data/pipe", false);
    check_cuts("perf_data/compressed", false);
    check_cuts("script_text/history", false);
    check_cuts("script_text/gzip", true);
    check_cuts("script_text/xz", true);
    check_cuts("script_text/zstd", true);
}

TEST(a_damaged_byte_never_multiplies_events)
{
    size_t size = 0;
    AUTO_FREE char *bytes = load("perf_data/file", &size);
    struct outcome whole = read_bytes(bytes, size);
    for (size_t at = 0; at < size; at++) {
        bytes[at] = (char)~bytes[at];
        struct outcome damaged = read_bytes(bytes, size);
        assert_true(damaged.samples.count <= whole.samples.count);
        ARRAY_FREE(&damaged.samples);
        bytes[at] = (char)~bytes[at];
    }
    ARRAY_FREE(&whole.samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_never_invents_or_alters_an_event),
        cmocka_unit_test(a_damaged_byte_never_multiplies_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
