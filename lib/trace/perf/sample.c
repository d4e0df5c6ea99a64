#include "trace/perf/sample.h"

static unsigned count_bits(uint64_t bits)
{
    return (unsigned)__builtin_popcountll(bits);
}

static inline uint64_t optional_word(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static inline struct cursor slice_words(struct cursor *body, uint64_t count)
{
    return cursor_slice(body, count > PERF_MAX_RECORD_SIZE ? UINT64_MAX : count * sizeof(uint64_t));
}

static void skip_read_values(const struct perf_event_attr *attr, struct cursor *body)
{
    uint64_t format = attr->read_format;
    uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    slice_words(body, count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
                                           PERF_FORMAT_TOTAL_TIME_RUNNING)));
    cursor_take(body, members,
                (1 + count_bits(format & (PERF_FORMAT_ID | PERF_READ_LOST))) * sizeof(uint64_t));
}

static void skip_branches(const struct perf_event_attr *attr, struct cursor *body)
{
    uint64_t count = cursor_u64(body);
    optional_word(body, attr->branch_sample_type & PERF_BRANCH_HW_INDEX);
    cursor_take(body, count, sizeof(struct perf_branch_entry));
    if (attr->branch_sample_type & PERF_BRANCH_COUNTERS)
        slice_words(body, count);
}

static void parse_registers(const struct perf_event_attr *attr, struct cursor *body,
                            struct perf_sample *sample)
{
    uint64_t abi = cursor_u64(body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    struct cursor registers = slice_words(body, count_bits(attr->sample_regs_user));
    if (abi == PERF_SAMPLE_REGS_ABI_64)
        sample->registers = registers;
}

static void parse_stack(struct cursor *body, struct perf_sample *sample)
{
    uint64_t size = cursor_u64(body);
    if (size == 0)
        return;
    struct cursor room = cursor_slice(body, size);
    uint64_t valid = cursor_u64(body);
    sample->stack = cursor_slice(&room, valid);
    sample->stack_is_full = valid == size;
    body->overrun |= room.overrun;
}

static inline void parse_task(uint64_t word, struct perf_sample *sample)
{
    sample->pid = (int32_t)word;
    sample->tid = (int32_t)(word >> 32);
}

bool perf_parse_sample(const struct perf_event_attr *attr, struct cursor body,
                       struct perf_sample *sample)
{
    uint64_t type = attr->sample_type;
    sample->id = optional_word(&body, type & PERF_SAMPLE_IDENTIFIER);
    sample->address = optional_word(&body, type & PERF_SAMPLE_IP);
    parse_task(optional_word(&body, type & PERF_SAMPLE_TID), sample);
    sample->time = optional_word(&body, type & PERF_SAMPLE_TIME);
    optional_word(&body, type & PERF_SAMPLE_ADDR);
    sample->id |= optional_word(&body, type & PERF_SAMPLE_ID);
    optional_word(&body, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)optional_word(&body, type & PERF_SAMPLE_CPU);
    optional_word(&body, type & PERF_SAMPLE_PERIOD);
    if (UNLIKELY(type & PERF_SAMPLE_READ))
        skip_read_values(attr, &body);
    sample->chain = slice_words(&body, optional_word(&body, type & PERF_SAMPLE_CALLCHAIN));
    sample->raw = cursor_slice(&body, type & PERF_SAMPLE_RAW ? cursor_u32(&body) : 0);
    if (UNLIKELY(type & PERF_SAMPLE_BRANCH_STACK))
        skip_branches(attr, &body);

    sample->registers = sample->stack = cursor_over(NULL, 0);
    sample->stack_is_full = false;
    if (type & PERF_SAMPLE_REGS_USER)
        parse_registers(attr, &body, sample);
    if (type & PERF_SAMPLE_STACK_USER)
        parse_stack(&body, sample);
    return !body.overrun;
}

#define TRAILER_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_FIELDS                                                        \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | TRAILER_AFTER_ID | \
     PERF_SAMPLE_IDENTIFIER)

bool perf_take_trailer(const struct perf_event_attr *attr, struct cursor *body,
                       struct perf_sample *sample)
{
    *sample = (struct perf_sample){0};
    uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    size_t size = count_bits(type & TRAILER_FIELDS) * sizeof(uint64_t);
    if (size > cursor_left(body))
        return false;
    body->end -= size;

    struct cursor trailer = cursor_over(body->end, size);
    parse_task(optional_word(&trailer, type & PERF_SAMPLE_TID), sample);
    sample->time = optional_word(&trailer, type & PERF_SAMPLE_TIME);
    sample->id = optional_word(&trailer, type & PERF_SAMPLE_ID);
    optional_word(&trailer, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)optional_word(&trailer, type & PERF_SAMPLE_CPU);
    sample->id |= optional_word(&trailer, type & PERF_SAMPLE_IDENTIFIER);
    return true;
}

int perf_sample_id_index(const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return 0;
    if (!(type & PERF_SAMPLE_ID))
        return -1;
    return (int)count_bits(
        type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
}

int perf_trailer_id_index(const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return 0;
    return type & PERF_SAMPLE_ID ? (int)count_bits(type & TRAILER_AFTER_ID) : -1;
}

struct perf_plain_layout perf_plain_layout_of(const struct perf_event_attr *attr)
{
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    const uint64_t varying = PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                             PERF_SAMPLE_STACK_USER;
    const uint64_t head = TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD;
    uint64_t type = attr->sample_type;
    return (struct perf_plain_layout){
        .applies = (type & (needed | varying)) == needed,
        .has_chain = type & PERF_SAMPLE_CALLCHAIN,
        .address_offset = type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0,
        .head_size = count_bits(type & head) * sizeof(uint64_t),
    };
}

static void parse_file_identity(const struct perf_event_header *header, struct cursor *body,
                                struct perf_mapping *mapping)
{
    struct cursor identity = cursor_slice(body, 24);
    if (header->misc & PERF_MISC_MMAP_BUILD_ID) {
        size_t size = cursor_u32(&identity) & 0xff;
        mapping->build_id = build_id_from(cursor_take(&identity, BUILD_ID_MAX, 1), size);
    } else {
        cursor_skip(&identity,
                    8); /* the device, which overlayfs and btrfs report differently in stat */
        mapping->inode = cursor_u64(&identity);
    }
}

bool perf_parse_mapping(const struct perf_event_header *header, struct cursor body,
                        struct perf_mapping *mapping)
{
    *mapping = (struct perf_mapping){0};
    mapping->pid = (int32_t)cursor_u32(&body);
    mapping->tid = (int32_t)cursor_u32(&body);
    mapping->start = cursor_u64(&body);
    mapping->length = cursor_u64(&body);
    mapping->file_offset = cursor_u64(&body);

    bool executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (header->type == PERF_RECORD_MMAP2) {
        parse_file_identity(header, &body, mapping);
        cursor_skip(&body, 8); /* protection and flags */
    }
    mapping->path = cursor_string(&body);
    mapping->is_user_code =
        executable && (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    return !body.overrun;
}
