/* All cores look at the blocks, a round at a time. What an object tells of another block, or what
 * needs a new shape, waits as a remark until the round is over. */
#include "scan/objects/python/census.h"

#include "base/io/parallel.h"
#include "scan/heap/common/threads.h"
#include "scan/objects/python/remarks.h"

#define BLOCKS_FOR_JOB 16384
#define JOBS_FOR_ROUND 16
#define LINK_FLAGS 8

struct census {
    struct python_heap *heap;
    uint32_t free_shape;
    struct number_set in_hand; /* the blocks that a thread may be changing */
    uint32_t first_block;
    remark_list remarks[JOBS_FOR_ROUND];
};

struct job {
    const struct census *census;
    const struct python_heap *heap;
    remark_list *remarks;
    struct word_reader reader, dict_reader;
    /* The object at hand: */
    uint32_t block;
    uint64_t start, object;
    const struct python_class *class;
};

static void add_block_in_hand(struct census *census, uint64_t address)
{
    const uint32_t block = blocks_find(census->heap->request->blocks, address);
    if (block != NO_BLOCK)
        number_set_intern(&census->in_hand, block);
}

/* An object that is being freed still has references, and a list may have more than it says. */
static void find_blocks_in_hand(struct census *census)
{
    struct python_heap *heap = census->heap;
    const struct process_image *image = heap->request->image;
    struct word_reader reader = {.image = image};
    ARRAY_FOR_EACH(thread, &image->threads) {
        const struct thread_areas areas = find_thread_areas(image, thread);
        ARRAY_FOR_EACH(word, &thread->registers)
            add_block_in_hand(census, *word);
        FOR_EACH_KEPT_WORD(at, &reader, areas.live_start, areas.stack.end)
            add_block_in_hand(census, read_word(&reader, at));
    }
    AUTO_FREE word_array threads = list_python_threads(heap);
    ARRAY_FOR_EACH(thread, &threads)
        add_block_in_hand(census, heap_word(heap, *thread + heap->layout->thread.trash));
}

static bool is_in_hand(const struct job *job)
{
    return number_set_find(&job->census->in_hand, job->block) != NO_ID;
}

static void add_remark(struct job *job, struct remark remark, uint64_t address)
{
    const struct block_table *blocks = job->heap->request->blocks;
    remark.block = address ? blocks_find(blocks, address) : NO_BLOCK;
    remark.offset =
        remark.block == NO_BLOCK ? UINT64_MAX : address - block_at(blocks, remark.block).start;
    if (remark.block != job->block && remark.offset <= LONGEST_PREFIX)
        ARRAY_PUSH(job->remarks, remark);
}

static void remark_on_self(struct job *job, enum remark_kind kind, uint64_t subject,
                           uint64_t offset)
{
    ARRAY_PUSH(job->remarks,
               (struct remark){kind, job->block, job->class, subject, .offset = offset});
}

static void take_attributes(struct job *job)
{
    const struct attributes own =
        attributes_of(job->heap, &job->reader, &job->dict_reader, job->class, job->object);
    add_remark(job, (struct remark){.kind = REMARK_OWN_DICT}, own.dict);
    add_remark(job,
               (struct remark){own.values ? REMARK_VALUES : REMARK_OWN_KEYS, .subject = own.keys},
               own.values ?: own.keys);
}

static void take_dict(struct job *job)
{
    const struct attributes parts = attributes_in_dict(&job->reader, job->object);
    const struct dict_entries entries =
        entries_of_keys(job->heap->layout, &job->dict_reader, parts.keys);
    struct remark keys = {REMARK_TABLE, .subject = entries.end && !is_in_hand(job)
                                                       ? entries.end - parts.keys
                                                       : UNKNOWN_LENGTH};
    if (entries.stride == 3 * WORD_SIZE) {
        keys.hash_period = 3;
        keys.hash_phase = (uint8_t)(((entries.first_key - parts.keys) / WORD_SIZE - 1) % 3);
    }
    add_remark(job, keys, parts.keys);
    if (parts.values && job->heap->layout->attributes != ATTRIBUTES_INLINE)
        add_remark(job, (struct remark){REMARK_TABLE, .subject = UNKNOWN_LENGTH}, parts.values);
}

/* The arrays that it has its items in. */
static void take_parts(struct job *job)
{
    const uint64_t object = job->object;
    switch (job->class->base_kind) {
    case CLASS_LIST: {
        const uint64_t size = is_in_hand(job)
                                  ? UNKNOWN_LENGTH
                                  : read_word(&job->reader, object + PY_SIZE) * WORD_SIZE;
        add_remark(job, (struct remark){REMARK_ITEMS, .subject = size},
                   read_word(&job->reader, object + PY_LIST_ITEMS));
        break;
    }
    case CLASS_SET:
        add_remark(job,
                   (struct remark){REMARK_TABLE, .subject = UNKNOWN_LENGTH, .hash_period = 2,
                                   .hash_phase = 1},
                   read_word(&job->reader, object + PY_SET_TABLE));
        break;
    case CLASS_DICT:
        take_dict(job);
        break;
    default:
        break;
    }
}

/* Returns where its references end in the block, if its class does not tell; else 0. */
static uint64_t take_frame(struct job *job)
{
    const struct python_layout *layout = job->heap->layout;
    const bool is_generator = job->class->kind == CLASS_GENERATOR;
    const uint64_t frame = frame_of(job->heap, &job->reader, job->class, job->object);
    if (frame) {
        const bool is_inside = !is_generator || layout->generator.state;
        remark_on_self(
            job, is_generator ? REMARK_GENERATOR : REMARK_FRAME,
            read_word(is_inside ? &job->reader : &job->dict_reader, frame + layout->frame.code),
            is_inside ? frame + layout->frame.locals - job->start : 0);
    }
    if (frame || is_in_hand(job))
        return 0;
    return job->class->before + (is_generator ? layout->generator.frame + layout->frame.locals
                                              : layout->frame.in_object);
}

/* Likewise. */
static uint64_t take_contents(struct job *job)
{
    const struct python_layout *layout = job->heap->layout;
    const struct python_class *class = job->class;
    if (class->dict_offset || class->flags & PY_FLAG_MANAGED_DICT)
        take_attributes(job);
    take_parts(job);
    if (class->base_kind == CLASS_MODULE)
        remark_on_self(job, REMARK_MODULE, 0, 0);
    if (class->kind == CLASS_FUNCTION &&
        read_word(&job->reader, job->object + layout->function.closure))
        remark_on_self(job, REMARK_CLOSURE,
                       read_word(&job->reader, job->object + layout->function.code), 0);
    if (class->kind == CLASS_FRAME || class->kind == CLASS_GENERATOR)
        return take_frame(job);
    if (class->kind == CLASS_TUPLE)
        return class->before + layout->tuple_items +
               MIN(read_word(&job->reader, job->object + PY_SIZE), UINT32_MAX) * WORD_SIZE;
    if (!(class->flags & PY_FLAG_INLINE_VALUES))
        return 0;
    const uint64_t state = read_word(&job->reader, job->object + class->basic_size);
    const uint64_t count = (uint8_t)(state >> 24) || is_in_hand(job) ? (uint8_t)state : 0;
    return first_value(layout, class->before + class->basic_size) + count * WORD_SIZE;
}

static bool is_on_free_list(struct job *job, uint64_t count)
{
    return job->class->flags & PY_FLAG_COLLECTED &&
           (count == 0 || job->heap->layout->links_free_objects_by_count) &&
           read_word(&job->reader, job->object - PY_LINKS_SIZE) == 0 &&
           read_word(&job->reader, job->object - WORD_SIZE) < LINK_FLAGS && !is_in_hand(job);
}

static bool find_object(struct job *job, struct scan_block block)
{
    const struct python_heap *heap = job->heap;
    const uint64_t last = 2 * heap->guard_size + PY_MANAGED_SIZE + PY_LINKS_SIZE;
    for (uint64_t at = heap->guard_size; at <= last && at + PY_SIZE <= block.size;
         at += PY_LINKS_SIZE) {
        const uint64_t type = read_word(&job->reader, block.start + at + PY_TYPE);
        job->class = type ? class_at(heap, type) : NULL;
        if (job->class && heap->guard_size && job->class->before != at)
            job->class = &heap->large_classes.items[job->class - heap->classes.items];
        if (job->class && job->class->before == at) {
            job->start = block.start;
            job->object = block.start + at;
            return true;
        }
    }
    return false;
}

/* An earlier round may have found it to be a part. Of those only a dict is an object too. */
static void take_block(struct job *job)
{
    const struct python_heap *heap = job->heap;
    const struct object_shape *known = shape_of_block(heap->objects, job->block);
    struct object_note *note = &heap->objects->notes[job->block];
    if ((known && !known->is_object) ||
        !find_object(job, block_at(heap->request->blocks, job->block)))
        return;
    const uint64_t count = read_word(&job->reader, job->object);
    if (!is_count(heap->request->image, count)) {
        note->shape = (is_on_free_list(job, count) ? job->census->free_shape : 0) & MOST_SHAPES;
        return;
    }
    const uint64_t end = take_contents(job) / WORD_SIZE;
    *note = (struct object_note){(note->shape ?: job->class->shape) & MOST_SHAPES,
                                 (end <= MOST_NOTED ? end : 0) & MOST_NOTED,
                                 MIN((uint32_t)count, MOST_NOTED) & MOST_NOTED};
}

FLATTEN static void do_job(void *context, size_t index)
{
    struct census *census = context;
    const struct objects_request *request = census->heap->request;
    struct job job = {census, census->heap, &census->remarks[index], .reader.image = request->image,
                      .dict_reader.image = request->image};
    const size_t first = census->first_block + index * BLOCKS_FOR_JOB;
    const size_t end = MIN(first + BLOCKS_FOR_JOB, request->blocks->list.count);
    for (job.block = (uint32_t)first; job.block < end; job.block++)
        take_block(&job);
}

void take_census(struct python_heap *heap)
{
    const size_t count = heap->request->blocks->list.count;
    heap->objects->notes = must_alloc(count + 1, sizeof *heap->objects->notes);
    struct census census = {
        heap, .free_shape = objects_add_shape(
                  heap->objects, (struct object_shape){"free list", .end = 1, .unheld = 1})};
    find_blocks_in_hand(&census);
    CLEANUP(remarks_finish) struct remarks remarks = {.heap = heap};
    for (; census.first_block < count; census.first_block += JOBS_FOR_ROUND * BLOCKS_FOR_JOB) {
        run_in_parallel(JOBS_FOR_ROUND, do_job, &census);
        for (remark_list *list = census.remarks; list < census.remarks + JOBS_FOR_ROUND; list++)
            ARRAY_FREE_EACH(remark, list, apply_remark(&remarks, remark));
    }
    number_set_deinit(&census.in_hand);
}
