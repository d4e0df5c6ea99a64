/* One function for each structure both writes and reads it, so the two cannot drift apart. */
#include "scan/stored/encoding.h"

#include <inttypes.h>
#include <math.h>

#define VERSION 1
#define MAX_AMOUNT (UINT64_C(1) << 57) /* no address space is larger */
#define MAX_TEXT 4096
/* A row of a few bytes takes hundreds in memory, so what the rows may take is limited. */
#define ROOM_FOR_ROWS(encoded_size) (256 * MIB + 16 * (encoded_size))

struct transfer {
    byte_array *out; /* NULL when reading */
    struct cursor in;
    struct scan_result *result;
    uint64_t *room; /* for rows, when reading */
    bool is_damaged;
};

static bool has_room(struct transfer *transfer, uint64_t size)
{
    if (transfer->room) {
        transfer->is_damaged |= size > *transfer->room;
        *transfer->room -= MIN(size, *transfer->room);
    }
    return !transfer->is_damaged;
}

static uint64_t transfer_number(struct transfer *transfer, uint64_t value, uint64_t most)
{
    if (transfer->out) {
        uint64_t rest = value;
        for (; rest >= 0x80; rest >>= 7)
            ARRAY_PUSH(transfer->out, (unsigned char)(rest | 0x80));
        ARRAY_PUSH(transfer->out, (unsigned char)rest);
        return value;
    }
    value = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = cursor_u8(&transfer->in);
        value |= (uint64_t)(byte & 0x7f) << shift;
    }
    transfer->is_damaged |= byte & 0x80 || value > most || transfer->in.overrun;
    return transfer->is_damaged ? 0 : value;
}

#define NUMBER(member, most) \
    ((member) = (__typeof__(member))transfer_number(transfer, (uint64_t)(member), (most)))

/* Visits each row of a table, which grows as it is read. */
#define ROWS(row, array)                                                               \
    for (size_t i_ = 0, count_ = transfer_number(transfer, (array)->count, INT32_MAX); \
         i_ < count_ && has_room(transfer, ARRAY_ITEM_SIZE(array)); i_++)              \
        for (__auto_type(row) = ARRAY_AT_GROWING(array, i_); (row); (row) = NULL)

static void transfer_index(struct transfer *transfer, uint32_t *index, size_t count)
{
    NUMBER(*index, UINT32_MAX);
    transfer->is_damaged |= !transfer->out && *index >= count;
}

static void transfer_text(struct transfer *transfer, const char **text)
{
    if (transfer->out) {
        ARRAY_APPEND(transfer->out, *text, strnlen(*text ?: "", MAX_TEXT));
        ARRAY_PUSH(transfer->out, 0);
    } else {
        *text = scan_result_keep(transfer->result, cursor_string(&transfer->in));
        transfer->is_damaged |= transfer->in.overrun || strlen(*text) > MAX_TEXT;
    }
}

static void transfer_optional_text(struct transfer *transfer, const char **text)
{
    if (transfer_number(transfer, *text != NULL, true))
        transfer_text(transfer, text);
}

static void transfer_amount(struct transfer *transfer, struct heap_amount *amount)
{
    NUMBER(amount->blocks, MAX_AMOUNT);
    NUMBER(amount->bytes, MAX_AMOUNT);
}

static void transfer_group(struct transfer *transfer, struct scan_group *group)
{
    NUMBER(group->size, MAX_AMOUNT);
    transfer_optional_text(transfer, &group->type);
    NUMBER(group->type_source, TYPE_BY_GUESS);
    transfer_amount(transfer, &group->all);
    transfer_amount(transfer, &group->lost);
    NUMBER(group->holder, NO_ID);
}

static void transfer_path(struct transfer *transfer, struct scan_path *path)
{
    NUMBER(path->count, MAX_PATH_STEPS);
    for (struct scan_step *step = path->steps; step < path->steps + path->count; step++) {
        transfer_optional_text(transfer, &step->member);
        transfer_index(transfer, &step->group, transfer->result->groups.count);
        NUMBER(step->min_size, MAX_AMOUNT);
        NUMBER(step->max_size, MAX_AMOUNT);
        transfer_amount(transfer, &step->amount);
        NUMBER(step->is_linked, true);
        NUMBER(step->follows_gap, true);
    }
}

static void transfer_holder(struct transfer *transfer, struct scan_holder *holder)
{
    NUMBER(holder->kind, HOLDER_UNKNOWN);
    transfer_text(transfer, &holder->name);
    transfer_optional_text(transfer, &holder->module);
    transfer_optional_text(transfer, &holder->detail);
    NUMBER(holder->offset, UINT64_MAX);
    NUMBER(holder->size, UINT64_MAX);
    transfer_amount(transfer, &holder->amount);
    transfer_path(transfer, &holder->path);
}

static void transfer_loss(struct transfer *transfer, struct scan_loss *loss)
{
    NUMBER(loss->shape, LOSS_CYCLE);
    NUMBER(loss->structures, MAX_AMOUNT);
    transfer_amount(transfer, &loss->amount);
    transfer_path(transfer, &loss->path);
    transfer_path(transfer, &loss->ring);
}

static void transfer_warnings(struct transfer *transfer, struct warnings *warnings)
{
    ROWS(message, &warnings->messages) {
        const char *text = *message;
        transfer_text(transfer, &text);
        *message = *message ?: must_strdup(text);
    }
}

static void transfer_totals(struct transfer *transfer, struct scan_result *result)
{
    NUMBER(result->is_traced_only, true);
    NUMBER(result->is_partial, true);
    NUMBER(result->pause, UINT64_MAX);
    NUMBER(result->resident.total, MAX_AMOUNT);
    NUMBER(result->resident.in_use, MAX_AMOUNT);
    NUMBER(result->resident.free, MAX_AMOUNT);
    NUMBER(result->resident.stacks, MAX_AMOUNT);
    NUMBER(result->resident.files, MAX_AMOUNT);
    NUMBER(result->resident.other, MAX_AMOUNT);
    transfer_amount(transfer, &result->in_use);
    transfer_amount(transfer, &result->lost);
    NUMBER(result->free_bytes, MAX_AMOUNT);
    NUMBER(result->top_bytes, result->free_bytes);
    NUMBER(result->arenas, UINT32_MAX);
}

static void transfer_result(struct transfer *transfer, struct scan_result *result)
{
    transfer_optional_text(transfer, &result->process_name);
    transfer_optional_text(transfer, &result->allocator);
    transfer_totals(transfer, result);
    ROWS(group, &result->groups)
        transfer_group(transfer, group);
    ROWS(holder, &result->holders)
        transfer_holder(transfer, holder);
    ROWS(loss, &result->losses)
        transfer_loss(transfer, loss);
    transfer_warnings(transfer, &result->warnings);
}

static void transfer_kind(struct transfer *transfer, struct block_kind *kind)
{
    const struct scan_result *result = transfer->result;
    NUMBER(kind->is_lost, true);
    transfer_index(transfer, &kind->group, result->groups.count);
    transfer_index(transfer, &kind->owner,
                   kind->is_lost ? result->losses.count : result->holders.count);
    NUMBER(kind->older, MAX_AMOUNT);
}

static void transfer_scan(struct transfer *transfer, struct stored_scan *scan)
{
    NUMBER(scan->result.pid, INT32_MAX);
    transfer_optional_text(transfer, &scan->failure);
    if (scan->failure)
        return;
    NUMBER(scan->time, UINT64_MAX);
    NUMBER(scan->moment, SCAN_LATER);
    transfer_result(transfer, &scan->result);
    if (!is_closing_scan(scan)) {
        NUMBER(scan->age, UINT64_MAX);
        return;
    }
    ROWS(kind, &scan->kinds)
        transfer_kind(transfer, kind);
    uint64_t address = 0;
    ROWS(fate, &scan->fates) {
        address += transfer_number(transfer, fate->address - address, UINT64_MAX - address);
        fate->address = address;
        transfer_index(transfer, &fate->kind, scan->kinds.count);
    }
}

void encode_scan(struct stored_scan *scan, byte_array *bytes)
{
    AUTO_FREE byte_array body = {0};
    struct transfer transfer = {.out = &body, .result = &scan->result};
    transfer_number(&transfer, VERSION, UINT64_MAX);
    transfer_scan(&transfer, scan);
    transfer.out = bytes;
    transfer_number(&transfer, body.count, UINT64_MAX);
    ARRAY_APPEND(bytes, body.items, body.count);
}

/* Takes `part` from `whole`, and returns whether there was so much. */
static bool deduct(struct heap_amount *whole, struct heap_amount part)
{
    bool fits = part.blocks <= whole->blocks && part.bytes <= whole->bytes;
    *whole = (struct heap_amount){whole->blocks - part.blocks, whole->bytes - part.bytes};
    return fits;
}

static bool tables_add_up(const struct scan_result *result)
{
    struct heap_amount grouped = result->in_use;
    struct heap_amount held = result->in_use;
    struct heap_amount lost = result->lost;
    bool fits = deduct(&held, lost);
    ARRAY_FOR_EACH(group, &result->groups) {
        struct heap_amount all = group->all;
        fits &= deduct(&grouped, all) && deduct(&all, group->lost) &&
                (group->holder == NO_ID || group->holder < result->holders.count);
    }
    ARRAY_FOR_EACH(holder, &result->holders)
        fits &= deduct(&held, holder->amount);
    ARRAY_FOR_EACH(loss, &result->losses)
        fits &= deduct(&lost, loss->amount) && loss->path.count > 0;
    return fits && (grouped.bytes | grouped.blocks | held.bytes | lost.bytes) == 0;
}

static bool kinds_add_up(const struct stored_scan *scan)
{
    struct heap_amount left = scan->result.in_use;
    bool fits = deduct(&left, (struct heap_amount){scan->fates.count, 0});
    ARRAY_FOR_EACH(kind, &scan->kinds) {
        struct heap_amount older = {kind->older, 0};
        fits &= !__builtin_mul_overflow(kind->older, scan->result.groups.items[kind->group].size,
                                        &older.bytes) &&
                deduct(&left, older);
    }
    return fits && left.blocks == 0;
}

static void clear_rates(struct scan_result *result)
{
    result->in_use_per_second = result->lost_per_second = NAN;
    result->free_per_second = result->resident_per_second = NAN;
    ARRAY_FOR_EACH(group, &result->groups)
        group->bytes_per_second = NAN;
    ARRAY_FOR_EACH(holder, &result->holders)
        holder->bytes_per_second = NAN;
    ARRAY_FOR_EACH(loss, &result->losses)
        loss->bytes_per_second = NAN;
}

static struct error *decode_scan(struct cursor body, uint64_t *room, struct stored_scan *scan)
{
    struct transfer transfer = {.in = body, .result = &scan->result};
    transfer.room = room;
    if (body.overrun)
        return error_new("it is cut short");
    uint64_t version = transfer_number(&transfer, 0, UINT64_MAX);
    if (version != VERSION)
        return error_new("it has version %" PRIu64 ", and this perf-leak reads %d", version,
                         VERSION);
    transfer_scan(&transfer, scan);
    if (!has_room(&transfer, KIB + sizeof *scan) || cursor_left(&transfer.in) > 0)
        return error_new("it is damaged at its byte %td", transfer.in.at - body.at);
    clear_rates(&scan->result);
    return tables_add_up(&scan->result) && (!is_closing_scan(scan) || kinds_add_up(scan))
               ? NULL
               : error_new("it is damaged: its figures do not add up");
}

void decode_scans(struct cursor bytes, stored_scans *scans, struct warnings *warnings)
{
    struct transfer transfer = {.in = bytes};
    uint64_t room = ROOM_FOR_ROWS(cursor_left(&bytes));
    struct heap_amount most = {MAX_AMOUNT,
                               MAX_AMOUNT}; /* so that sums over all of them cannot wrap */
    for (size_t number = 1; cursor_left(&transfer.in) > 0; number++) {
        uint64_t size = transfer_number(&transfer, 0, UINT64_MAX);
        struct stored_scan scan = {0};
        struct error *error = decode_scan(cursor_slice(&transfer.in, size), &room, &scan);
        if (!error && !deduct(&most, scan.result.in_use))
            error = error_new("its heap is larger than any machine's");
        if (error) {
            warnings_add(warnings, "scan %zu of the recording, and any after it, is left out: %s",
                         number, error->message);
            error_free(error);
            stored_scan_deinit(&scan);
            return;
        }
        ARRAY_PUSH(scans, scan);
    }
}
