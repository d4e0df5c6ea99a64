#include "record/scan/closing_scan.h"

#include "scan/result/scan.h"
#include "scan/snapshots/encoding.h"

struct composing {
    struct closing_scan *scan;
    byte_array *bytes;
    struct warnings *warnings;
    struct name_cache *names;
    struct scan_outcome outcome;
    size_t failures;
    bool has_target;
};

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

static struct error *scan_taken_image(const struct composing *composing,
                                      struct closing_image *taken, struct stored_scan *stored)
{
    struct closing_scan *scan = composing->scan;
    struct process_image *image = &taken->image;
    nanoseconds first = scan->blocks.piped.replay.trace.first_time;
    struct in_image traced = {traced_blocks_of(&scan->blocks, taken->pid),
                              image->time - MIN(image->time, first)};
    CLEANUP(blocks_deinit) struct block_table table = {0};
    list_blocks(&traced, &table);

    struct error *error = scan_image(image,
                                     &(struct scan_request){composing->names, scan->wants_contents,
                                                            .traced = &table, scan->allocator},
                                     &stored->result, &stored->fates);
    scan_result_leave_out(&stored->result, taken->sampler);
    stored->time = image->time;
    stored->moment = taken->is_at_exit ? SCAN_AT_EXIT : SCAN_AT_END;
    keep_traced(&traced, stored);
    return error;
}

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
        taken->error = scan_taken_image(composing, taken, &stored);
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
    CLEANUP(name_cache_destroy) struct name_cache *names = name_cache_create(NULL);
    struct composing composing = {scan, bytes, warnings, .names = names};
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
                                 struct snapshot_options snapshot, bool wants_contents)
{
    *scan = (struct closing_scan){
        .target = target, .allocator = allocator, .wants_contents = wants_contents};
    TRY(traced_blocks_start(&scan->blocks));
    struct error *error = closing_images_init(&scan->images, snapshot, wants_contents);
    if (error)
        traced_blocks_deinit(&scan->blocks);
    return error;
}

void closing_scan_deinit(struct closing_scan *scan)
{
    closing_images_deinit(&scan->images);
    traced_blocks_deinit(&scan->blocks);
}
