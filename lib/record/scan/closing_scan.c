#include "record/scan/closing_scan.h"

#include "scan/graph/build.h"
#include "scan/result/scan.h"
#include "scan/snapshots/encoding.h"

/* The traced blocks that are in an image. */
struct in_image {
    const struct heap *heap;
    nanoseconds until; /* on their own clock */
};

/* Keeps the fates of those, and counts all other blocks as older. */
static void keep_traced(const struct in_image *traced, struct stored_scan *stored)
{
    const struct block *block;
    ARRAY_KEEP_IF(fate, &stored->fates,
                  (block = heap_find(traced->heap, fate->address)) && block->time <= traced->until);
    ARRAY_FOR_EACH(fate, &stored->fates)
        stored->result.kinds.items[fate->kind].older--;
}

static void list_blocks(const struct in_image *traced, struct block_table *table)
{
    ARRAY_FOR_EACH(block, &traced->heap->slots)
        if (block->site != NO_STACK && block->time <= traced->until)
            blocks_add(table, block->address, block->size);
}

/* A program may have an allocator of its own beside glibc's. */
static bool has_most_of(const block_fates *fates, const struct block_table *traced)
{
    size_t found = 0;
    ARRAY_FOR_EACH(block, &traced->list)
        found += block_fates_find(fates, block->start) != NULL;
    return 2 * found >= traced->list.count;
}

/* Walking the heap finds the older blocks too, and leaves freed memory out of the roots. */
static struct error *walk_or_test(const struct process_image *image, struct scan_request given,
                                  struct scan_result *result, block_fates *fates)
{
    struct error *error = scan_image(
        image, &(struct scan_request){.wants_contents = given.wants_contents}, result, fates);
    if (error ? given.given->list.count == 0 && error->code != GRAPH_OTHER_ALLOCATOR
              : has_most_of(fates, given.given))
        return error;
    error_free(error);
    scan_result_deinit(result);
    ARRAY_FREE(fates);
    return scan_image(image, &given, result, fates);
}

static struct error *scan_taken_image(struct closing_scan *scan, const struct closing_image *taken,
                                      struct stored_scan *stored)
{
    const struct process_image *image = &taken->image;
    nanoseconds first = scan->blocks.piped.replay.trace.first_time;
    struct in_image traced = {traced_blocks_of(&scan->blocks, taken->pid),
                              image->time - MIN(image->time, first)};
    CLEANUP(blocks_deinit) struct block_table table = {0};
    list_blocks(&traced, &table);

    struct error *error = walk_or_test(
        image, (struct scan_request){NULL, scan->wants_contents, &table, scan->allocator},
        &stored->result, &stored->fates);
    scan_result_leave_out(&stored->result, taken->sampler);
    stored->time = image->time;
    stored->moment = taken->is_at_exit ? SCAN_AT_EXIT : SCAN_AT_END;
    keep_traced(&traced, stored);
    return error;
}

struct composing {
    struct closing_scan *scan;
    byte_array *bytes;
    struct warnings *warnings;
    struct scan_outcome outcome;
    size_t failures;
    bool has_target;
};

static void add_failure(struct composing *composing, int32_t pid, const char *reason)
{
    if (composing->failures++ == 0)
        warnings_add(composing->warnings, "process %d was not scanned: %s", pid, reason);
    encode_scan(&(struct stored_scan){.failure = reason, .result.pid = pid}, composing->bytes);
}

static void add_scan(struct composing *composing, struct stored_scan *stored)
{
    struct scan_outcome *outcome = &composing->outcome;
    outcome->processes++;
    outcome->pause = MAX(outcome->pause, stored->moment == SCAN_AT_EXIT ? 0 : stored->result.pause);
    ARRAY_FOR_EACH(fate, &stored->fates)
        outcome->lost_blocks += stored->result.kinds.items[fate->kind].is_lost;
    for (uint32_t i = 0; i < stored->result.groups.count; i++) {
        const char *sample = stored->result.groups.items[i].sample;
        if (sample)
            ARRAY_PUSH(&outcome->samples,
                       (struct group_sample){stored->result.pid, i, must_strdup(sample)});
    }
    encode_scan(stored, composing->bytes);
}

static void add_process(struct composing *composing, struct closing_image *taken,
                        const struct error *obstacle)
{
    if (taken->error && taken->error->code == IMAGE_PROCESS_GONE)
        return;
    composing->has_target |= taken->pid == composing->scan->target;
    CLEANUP(stored_scan_deinit) struct stored_scan stored = {0};
    if (!taken->error && !obstacle)
        taken->error = scan_taken_image(composing->scan, taken, &stored);
    image_deinit(&taken->image);
    const struct error *error = taken->error ?: obstacle;
    if (error)
        add_failure(composing, taken->pid, error->message);
    else
        add_scan(composing, &stored);
}

static const char *explain_missing_target(const struct closing_scan *scan)
{
    const struct child *child = scan->images.exit_watch.child;
    if (!child)
        return "it ended first; stop the recording while it still runs";
    return child->stays_traced ? "it was killed, or ended just as the recording did"
                               : "it ended first, and stopping it at its exit needs CAP_SYS_PTRACE";
}

struct scan_outcome closing_scan_finish(struct closing_scan *scan, uint64_t samples,
                                        byte_array *bytes, struct warnings *warnings)
{
    struct composing composing = {scan, bytes, warnings, .failures = 0};
    struct error *obstacle = traced_blocks_finish(&scan->blocks, samples);
    ARRAY_FOR_EACH(taken, &scan->images.list)
        add_process(&composing, taken, obstacle);
    error_free(obstacle);
    if (!composing.has_target)
        add_failure(&composing, scan->target, explain_missing_target(scan));
    if (composing.failures > 1)
        warnings_add(warnings, "%zu more could not be scanned", composing.failures - 1);
    return composing.outcome;
}

struct error *closing_scan_start(struct closing_scan *scan, int32_t target, const char *allocator,
                                 nanoseconds max_pause)
{
    *scan = (struct closing_scan){.target = target, .allocator = allocator};
    TRY(traced_blocks_start(&scan->blocks));
    struct error *error = closing_images_init(&scan->images, max_pause);
    if (error)
        traced_blocks_deinit(&scan->blocks);
    return error;
}

void closing_scan_deinit(struct closing_scan *scan)
{
    closing_images_deinit(&scan->images);
    traced_blocks_deinit(&scan->blocks);
}
