#include "record/output/tracepoint.h"

enum {
    FIRST_ID = 1000, /* any will do, since readers go by the file's own formats */
    COMMON_SIZE = 8
};

struct format_draft {
    char *fields, *conversions, *arguments;
    size_t size;
};

static void add_field(struct format_draft *draft, const char *type, const char *name, size_t size)
{
    must_append(&draft->fields, "", "\tfield:%s %s;\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", type,
                name, draft->size, size, type[0] == 's');
    must_append(&draft->arguments, ", ", "REC->%s", name);
    draft->size += size;
}

static void add_addresses(struct format_draft *draft, bool is_return_probe)
{
    add_field(draft, "unsigned long", is_return_probe ? "__probe_func" : "__probe_ip",
              sizeof(uint64_t));
    if (is_return_probe)
        add_field(draft, "unsigned long", "__probe_ret_ip", sizeof(uint64_t));
    draft->conversions = must_strdup(is_return_probe ? "(%lx <- %lx)" : "(%lx)");
}

static void add_operand(struct format_draft *draft, const char *name,
                        const struct probe_operand *operand)
{
    static const struct {
        const char *type, *conversion;
    } spellings[SLOT_WIDTH_COUNT][2] = {[SLOT_WORD] = {{"u64", "0x%Lx"}, {"s64", "%Ld"}},
                                        [SLOT_HALF] = {{"u32", "0x%x"}, {"s32", "%d"}}};
    enum slot_width width = slot_width_of(operand);
    add_field(draft, spellings[width][operand->is_signed].type, name, slot_size(width));
    must_append(&draft->conversions, " ", "%s=%s", name,
                spellings[width][operand->is_signed].conversion);
}

static void describe(struct tracepoint *tracepoint, const struct probe_event *event)
{
    struct format_draft draft = {.size = COMMON_SIZE};
    add_addresses(&draft, event->is_return_probe);
    /* Up to here the channel's data is the event's. */
    ARRAY_PUSH(&tracepoint->pieces,
               (struct raw_piece){sizeof tracepoint->id, draft.size - sizeof tracepoint->id});

    const struct probe_site *site = event->sites.items;
    size_t used[SLOT_WIDTH_COUNT] = {0};
    for (size_t i = 0; site && i < site->operand_count; i++) {
        const struct probe_operand *operand = &site->operands[i];
        enum slot_width width = slot_width_of(operand);
        size_t offset = tracepoint->channel->slot_offsets[width] + used[width]++ * slot_size(width);
        ARRAY_PUSH(&tracepoint->pieces, (struct raw_piece){offset, slot_size(width)});
        add_operand(&draft, meaning_field_name(event->name, operand->meaning), operand);
    }
    if (tracepoint->has_stack_end) {
        const char *name = meaning_field_name(event->name, OPERAND_STACK_END);
        add_field(&draft, "u8", name, 1);
        must_append(&draft.conversions, " ", "%s=%%u", name);
    }
    tracepoint->format =
        must_format("name: %s\nID: %d\nformat:\n" COMMON_FIELDS "%s\nprint fmt: \"%s\", %s\n",
                    event->name, tracepoint->id, draft.fields, draft.conversions, draft.arguments);
    free(draft.fields);
    free(draft.conversions);
    free(draft.arguments);
}

static const struct channel *find_channel(const channel_array *channels, enum channel_kind kind)
{
    const struct channel *channel = channels->items;
    while (channel->kind != kind)
        channel++;
    return channel;
}

void tracepoints_init(struct tracepoints *tracepoints, const struct plan *plan,
                      const struct probe_group *group, const channel_array *channels)
{
    *tracepoints = (struct tracepoints){.group = *group};
    ARRAY_FOR_EACH(event, &plan->events) {
        struct tracepoint tracepoint = {.id = (uint16_t)(FIRST_ID + tracepoints->list.count),
                                        .channel = find_channel(channels, channel_of(event)),
                                        .is_inside_function = !event->is_return_probe,
                                        .has_stack_end = event_wants_stack(event)};
        describe(ARRAY_PUSH(&tracepoints->list, tracepoint), event);
    }
}

void tracepoints_deinit(struct tracepoints *tracepoints)
{
    ARRAY_FOR_EACH(tracepoint, &tracepoints->list) {
        free(tracepoint->format);
        ARRAY_FREE(&tracepoint->pieces);
    }
    ARRAY_FREE(&tracepoints->list);
}

const struct tracepoint *tracepoint_of_sample(const struct tracepoints *tracepoints,
                                              const struct channel *channel, struct cursor raw)
{
    uint16_t which;
    if (cursor_left(&raw) < channel->which_offset + sizeof which) /* it is the last field */
        return NULL;
    memcpy(&which, raw.at + channel->which_offset, sizeof which);
    return which < tracepoints->list.count && tracepoints->list.items[which].channel == channel
               ? &tracepoints->list.items[which]
               : NULL;
}

void tracepoint_put_raw(const struct tracepoint *tracepoint, struct cursor raw, uint8_t stack_end,
                        byte_array *bytes)
{
    ARRAY_APPEND(bytes, (const unsigned char *)&tracepoint->id, sizeof tracepoint->id);
    ARRAY_FOR_EACH(piece, &tracepoint->pieces)
        ARRAY_APPEND(bytes, raw.at + piece->offset, piece->size);
    if (tracepoint->has_stack_end)
        ARRAY_PUSH(bytes, stack_end);
}
