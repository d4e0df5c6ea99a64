#include "record/output/perf_writer.h"

#include "base/io/clock.h"
#include <limits.h>
#include <sys/mman.h>

#define SAMPLE_TYPE \
    (RING_TRAILER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)

static const struct {
    enum role role;
    const char *subject, *field;
} own_events[OWN_EVENT_COUNT] = {[OWN_RSS] = {ROLE_RSS, "process", "size"},
                                 [OWN_GAP] = {ROLE_GAP, "recording", "reason"},
                                 [OWN_ENDING] = {ROLE_EXIT, "process", "wait_status"},
                                 [OWN_EXTENT] = {ROLE_EXTENT, "process", "size"},
                                 [OWN_INTERVAL] = {ROLE_SAMPLE, SAMPLE_INTERVAL, "size"},
                                 [OWN_SMALLEST] = {ROLE_SAMPLE, SAMPLE_SMALLEST, "size"},
                                 [OWN_LARGEST] = {ROLE_SAMPLE, SAMPLE_LARGEST, "size"}};

/* Ids have 16 bits, and those of the probes' events count up. */
static int tracepoint_id_of(enum own_event event)
{
    return UINT16_MAX - (int)event;
}

static void put(byte_array *bytes, const void *data, size_t size)
{
    ARRAY_APPEND(bytes, data, size);
}

static void put_u32(byte_array *bytes, uint32_t value)
{
    put(bytes, &value, sizeof value);
}

static void put_u64(byte_array *bytes, uint64_t value)
{
    put(bytes, &value, sizeof value);
}

static void put_string(byte_array *bytes, const char *text)
{
    put(bytes, text, strlen(text) + 1);
}

static void pad(byte_array *bytes)
{
    put(bytes, &(uint64_t){0}, -bytes->count % sizeof(uint64_t));
}

static size_t begin_record(byte_array *bytes, uint32_t type, unsigned misc)
{
    size_t start = bytes->count;
    put(bytes, &(struct perf_event_header){.type = type, .misc = (uint16_t)misc},
        sizeof(struct perf_event_header));
    return start;
}

static void end_record(byte_array *bytes, size_t start)
{
    uint16_t size = (uint16_t)(bytes->count - start);
    memcpy(bytes->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

static uint64_t id_of(size_t tracepoint)
{
    return tracepoint + 1;
}

static void put_task(byte_array *bytes, int32_t pid, int32_t tid)
{
    put_u64(bytes, (uint32_t)pid | (uint64_t)(uint32_t)tid << 32);
}

static void put_stamp(byte_array *bytes, struct stamp stamp)
{
    put_task(bytes, stamp.pid, stamp.tid);
    put_u64(bytes, clock_at(stamp.time));
    put_u64(bytes, stamp.cpu);
}

static void end_sideband(byte_array *bytes, size_t start, struct stamp stamp, size_t tracepoint)
{
    pad(bytes);
    put_stamp(bytes, stamp);
    put_u64(bytes, id_of(tracepoint));
    end_record(bytes, start);
}

static void put_attributes(byte_array *bytes, size_t tracepoint, uint64_t config, bool has_stack)
{
    struct perf_event_attr attr = ring_event_attributes(PERF_TYPE_TRACEPOINT, config);
    attr.sample_type = SAMPLE_TYPE | (has_stack ? PERF_SAMPLE_CALLCHAIN : 0);
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = tracepoint == 0;
    size_t start = begin_record(bytes, PERF_TYPE_HEADER_ATTR, 0);
    put(bytes, &attr, attr.size);
    put_u64(bytes, id_of(tracepoint));
    end_record(bytes, start);
}

static void put_file(byte_array *bytes, const char *text)
{
    put_u64(bytes, strlen(text));
    put(bytes, text, strlen(text));
}

static char *format_of(enum own_event event)
{
    const char *field = own_events[event].field;
    char name[EVENT_NAME_SIZE];
    meaning_event_name(OWN_RESOURCE, own_events[event].role, PHASE_ENTRY, own_events[event].subject,
                       name);
    return must_format("name: %s\nID: %d\nformat:\n" COMMON_FIELDS
                       "\tfield:u64 %s;\toffset:8;\tsize:8;\tsigned:0;\n\n"
                       "print fmt: \"(0) %s=%%Lu\", REC->%s\n",
                       name, tracepoint_id_of(event), field, field, field);
}

static void compose_tracing_data(byte_array *data, const struct tracepoints *tracepoints)
{
    put(data, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC));
    put_string(data, "0.6");
    put(data, (uint8_t[]){0, sizeof(long)}, 2); /* little-endian */
    put_u32(data, host_page_size());
    for (int i = 0; i < 2; i++) {
        const char *name = i == 0 ? "header_page" : "header_event";
        AUTO_FREE char *header = uprobes_read_header(name);
        put_string(data, name);
        put_file(data, header);
    }
    put_u32(data, 0); /* ftrace's own events */

    put_u32(data, 1);
    put_string(data, tracepoints->group.name);
    put_u32(data, (uint32_t)tracepoints->list.count + OWN_EVENT_COUNT);
    ARRAY_FOR_EACH(tracepoint, &tracepoints->list)
        put_file(data, tracepoint->format);
    for (enum own_event event = 0; event < OWN_EVENT_COUNT; event++) {
        AUTO_FREE char *format = format_of(event);
        put_file(data, format);
    }

    put_u32(data, 0); /* kallsyms */
    put_u32(data, 0); /* printk formats */
    put_u64(data, 0); /* saved command lines */
    pad(data);
}

void perf_write_header(struct perf_writer *writer)
{
    byte_array *bytes = &writer->bytes;
    const struct tracepoints *tracepoints = writer->tracepoints;
    put(bytes, PERF_MAGIC, PERF_MAGIC_SIZE);
    put_u64(bytes, PERF_PIPE_HEADER_SIZE);
    /* In this form `perf script` prints call chains only if the first event has them. */
    for (int with_stack = 1; with_stack >= 0; with_stack--)
        for (size_t i = 0; i < tracepoints->list.count; i++)
            if (tracepoints->list.items[i].channel->has_stack == with_stack)
                put_attributes(bytes, i, tracepoints->list.items[i].id, with_stack);
    for (enum own_event event = 0; event < OWN_EVENT_COUNT; event++)
        put_attributes(bytes, tracepoints->list.count + event, (uint64_t)tracepoint_id_of(event),
                       false);

    AUTO_FREE byte_array data = {0};
    compose_tracing_data(&data, tracepoints);
    size_t start = begin_record(bytes, PERF_TYPE_TRACING_DATA, 0);
    put_u64(bytes, data.count);
    end_record(bytes, start);
    put(bytes, data.items, data.count);
}

static size_t begin_sample(struct perf_writer *writer, size_t tracepoint, uint64_t address,
                           struct stamp stamp)
{
    byte_array *bytes = &writer->bytes;
    size_t start = begin_record(bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    put_u64(bytes, id_of(tracepoint));
    put_u64(bytes, address);
    put_stamp(bytes, stamp);
    writer->samples++;
    return start;
}

static void put_raw(byte_array *bytes, const struct tracepoint *tracepoint, struct cursor raw,
                    uint8_t stack_end)
{
    size_t start = bytes->count;
    put_u32(bytes, 0);
    tracepoint_put_raw(tracepoint, raw, stack_end, bytes);
    pad(bytes);
    uint32_t size = (uint32_t)(bytes->count - start - sizeof size);
    memcpy(bytes->items + start, &size, sizeof size);
}

void perf_write_sample(struct perf_writer *writer, const struct tracepoint *tracepoint,
                       const struct perf_sample *sample, const struct walk *stack)
{
    byte_array *bytes = &writer->bytes;
    size_t start = begin_sample(
        writer, (size_t)(tracepoint - writer->tracepoints->list.items), sample->address,
        (struct stamp){sample->pid, sample->tid, sample->time, sample->cpu});
    if (stack) {
        put_u64(bytes, 1 + stack->depth);
        put_u64(bytes, PERF_CONTEXT_USER);
        put(bytes, stack->addresses, stack->depth * sizeof *stack->addresses);
    }
    put_raw(bytes, tracepoint, sample->raw, stack ? (uint8_t)stack->end : 0);
    end_record(bytes, start);
}

void perf_write_own(struct perf_writer *writer, enum own_event event, int32_t pid, nanoseconds time,
                    uint64_t value)
{
    enum {
        PADDED_RAW_SIZE = 20
    };
    byte_array *bytes = &writer->bytes;
    size_t start = begin_sample(writer, writer->tracepoints->list.count + event, 0,
                                (struct stamp){pid, pid, time, 0});
    put_u32(bytes, PADDED_RAW_SIZE);
    put_task(bytes, tracepoint_id_of(event), pid);
    put_u64(bytes, value);
    pad(bytes);
    end_record(bytes, start);
}

void perf_write_mapping(struct perf_writer *writer, struct stamp stamp,
                        const struct proc_mapping *mapping, const struct build_id *id)
{
    byte_array *bytes = &writer->bytes;
    bool has_build_id = id->size > 0;
    size_t start =
        begin_record(bytes, PERF_RECORD_MMAP2,
                     PERF_RECORD_MISC_USER | (has_build_id ? PERF_MISC_MMAP_BUILD_ID : 0));
    put_task(bytes, stamp.pid, stamp.tid);
    put(bytes, (uint64_t[]){mapping->start, mapping->end - mapping->start, mapping->file_offset},
        3 * sizeof(uint64_t));
    if (has_build_id) {
        put_u32(bytes, id->size);
        put(bytes, id->bytes, BUILD_ID_MAX);
    } else {
        put(bytes, (uint64_t[]){0, mapping->inode, 0}, 3 * sizeof(uint64_t));
    }
    put_u32(bytes, PROT_READ | PROT_EXEC);
    put_u32(bytes, MAP_PRIVATE);
    put(bytes, mapping->path, strnlen(mapping->path, PATH_MAX - 1));
    put_string(bytes, "");
    end_sideband(bytes, start, stamp, 0);
}

void perf_write_comm(struct perf_writer *writer, struct stamp stamp, const char *name, bool is_exec)
{
    size_t start =
        begin_record(&writer->bytes, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put_task(&writer->bytes, stamp.pid, stamp.tid);
    put_string(&writer->bytes, name);
    end_sideband(&writer->bytes, start, stamp, 0);
}

void perf_write_task(struct perf_writer *writer, struct stamp stamp, uint32_t type,
                     const struct perf_task *task)
{
    size_t start = begin_record(&writer->bytes, type, 0);
    put(&writer->bytes, task, sizeof *task);
    end_sideband(&writer->bytes, start, stamp, 0);
}

/* As perf does, it tells of the loss twice: where it happened, and whose it was. */
void perf_write_loss(struct perf_writer *writer, struct stamp stamp, enum lane lane, uint64_t count)
{
    byte_array *bytes = &writer->bytes;
    size_t tracepoint = 0;
    while (tracepoint + 1 < writer->tracepoints->list.count &&
           writer->tracepoints->list.items[tracepoint].channel->lane != lane)
        tracepoint++;

    size_t start = begin_record(bytes, PERF_RECORD_LOST, 0);
    put_u64(bytes, id_of(tracepoint));
    put_u64(bytes, count);
    end_sideband(bytes, start, stamp, tracepoint);

    start = begin_record(bytes, PERF_RECORD_LOST_SAMPLES, 0);
    put_u64(bytes, count);
    end_sideband(bytes, start, stamp, tracepoint);
}

void perf_write_round(struct perf_writer *writer)
{
    end_record(&writer->bytes, begin_record(&writer->bytes, PERF_TYPE_FINISHED_ROUND, 0));
}

void perf_write_scans(struct perf_writer *writer, const byte_array *scans)
{
    byte_array *bytes = &writer->bytes;
    for (size_t done = 0, size; done < scans->count; done += size) {
        size = MIN(scans->count - done, PERF_MAX_RECORD_SIZE / 2);
        size_t start = begin_record(bytes, PERF_TYPE_EVENT_UPDATE, 0);
        put(bytes, (uint64_t[]){PERF_UPDATE_SCAN, id_of(0), size}, 3 * sizeof(uint64_t));
        put(bytes, scans->items + done, size);
        pad(bytes);
        end_record(bytes, start);
    }
}
