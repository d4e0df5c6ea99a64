#include "record/perf/buffer.h"

#include "arch/arch.h"
#include "base/io/room.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LARGEST_RECORD (64 * KIB)
#define BEFORE_SNAPSHOT KIB /* more than a sample's other fields take */

/* Memory in which positions wrap round. */
struct circle {
    unsigned char *bytes;
    uint64_t size, origin;
};

bool buffer_map(struct buffer *buffer, int descriptor, struct buffer_shape shape)
{
    *buffer = (struct buffer){shape, .copy = must_resize(NULL, LARGEST_RECORD, 1)};
    const int access = PROT_READ | PROT_WRITE;
    void *memory = mmap(NULL, host_page_size() + shape.pinned, access, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return false;
    buffer->control = memory;
    if (shape.size == shape.pinned)
        return true;
    buffer->spill = map_sparse_memory(shape.size); /* most of a snapshot's room is never written */
    if (!buffer->spill)
        return false;
    /* Only a mapping's first fault waits for the lock on the address space, which whoever sets a
     * uprobe on our libraries may hold. */
    buffer->spill[0] = 0;
    return true;
}

void buffer_unmap(struct buffer *buffer)
{
    if (buffer->control)
        munmap(buffer->control, host_page_size() + buffer->shape.pinned);
    if (buffer->spill)
        munmap(buffer->spill, buffer->shape.size);
    free(buffer->copy);
}

static struct circle pinned_part(const struct buffer *buffer)
{
    return (struct circle){(unsigned char *)buffer->control + host_page_size(),
                           .size = buffer->shape.pinned};
}

static struct circle spill_of(const struct buffer *buffer)
{
    return (struct circle){buffer->spill, .size = buffer->shape.size};
}

static uint64_t offset_in(struct circle circle, uint64_t position)
{
    return (position - circle.origin) & (circle.size - 1);
}

static void copy_range(struct circle to, struct circle from, uint64_t start, uint64_t end)
{
    for (uint64_t size; start < end; start += size) {
        const uint64_t source = offset_in(from, start), target = offset_in(to, start);
        size = MIN(end - start, MIN(from.size - source, to.size - target));
        memcpy(to.bytes + target, from.bytes + source, size);
    }
}

/* Returns its end. Records are whole words, so neither a header nor any word wraps round. A sample
 * has room for a whole snapshot, and its last word says how much of that is used. */
static uint64_t copy_record(struct circle to, struct circle from, uint64_t start,
                            bool has_snapshots)
{
    struct perf_event_header header;
    memcpy(&header, from.bytes + offset_in(from, start), sizeof header);
    const uint64_t end = start + (header.size & ~7U);
    uint64_t used = end - start;
    if (has_snapshots && header.type == PERF_RECORD_SAMPLE && used > BEFORE_SNAPSHOT) {
        uint64_t snapshot;
        memcpy(&snapshot, from.bytes + offset_in(from, end - sizeof snapshot), sizeof snapshot);
        used = BEFORE_SNAPSHOT + MIN(snapshot, used - BEFORE_SNAPSHOT);
        copy_range(to, from, end - sizeof snapshot, end);
    }
    copy_range(to, from, start, start + used);
    atomic_thread_fence(memory_order_acquire); /* for the check that follows */
    return end;
}

uint64_t buffer_head(const struct buffer *buffer)
{
    return __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
}

static uint64_t kernel_tail(const struct buffer *buffer)
{
    return __atomic_load_n(&buffer->control->data_tail, __ATOMIC_ACQUIRE);
}

static void advance_kernel_tail(const struct buffer *buffer, uint64_t position)
{
    for (__u64 tail = kernel_tail(buffer); tail < position;)
        if (__atomic_compare_exchange_n(&buffer->control->data_tail, &tail, position, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            break;
}

void buffer_read(struct buffer *buffer, uint64_t position)
{
    const struct circle copy = {(unsigned char *)buffer->copy, LARGEST_RECORD, position};
    if (position >= buffer->spilled)
        copy_record(copy, pinned_part(buffer), position, buffer->shape.has_snapshots);
    if (position < buffer->spilled)
        copy_record(copy, spill_of(buffer), position, buffer->shape.has_snapshots);
}

static void drop_pages(struct circle circle, uint64_t start, uint64_t end)
{
    start -= start % host_page_size();
    end -= end % host_page_size();
    for (uint64_t size; start < end; start += size) {
        size = MIN(end - start, circle.size - offset_in(circle, start));
        madvise(circle.bytes + offset_in(circle, start), size, MADV_DONTNEED);
    }
}

void buffer_release(struct buffer *buffer, uint64_t position)
{
    if (buffer->released < buffer->spilled)
        drop_pages(spill_of(buffer), buffer->released, position);
    buffer->released = position;
    advance_kernel_tail(buffer, position);
}

void buffer_spill(struct buffer *buffer)
{
    const struct buffer_shape shape = buffer->shape;
    uint64_t position = kernel_tail(buffer);
    const uint64_t head = buffer_head(buffer);
    if (head - position <= shape.pinned / 2 || memory_room_last_seen() < 2 * shape.pinned)
        return;
    const uint64_t end = MIN(head, buffer->released + shape.size - shape.pinned);
    while (position < end) {
        const uint64_t next =
            copy_record(spill_of(buffer), pinned_part(buffer), position, shape.has_snapshots);
        const uint64_t tail = kernel_tail(buffer);
        position = tail > position ? tail : next;
    }
    buffer->spilled = position;
    advance_kernel_tail(buffer, position);
}
