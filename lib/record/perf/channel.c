#include "record/perf/channel.h"

#include <tracefs.h>

static void ask_for_stack(struct perf_event_attr *attr, enum call_graph call_graph,
                          uint32_t stack_size)
{
    if (call_graph == CALL_GRAPH_FP) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = true;
    } else {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        const struct arch *arch = arch_host();
        /* No other register means anything to a caller at a return. */
        attr->sample_regs_user = arch_perf_mask(
            arch, arch->callee_saved | arch_link_register(arch) |
                      REGISTER_BIT(arch->stack_pointer) | REGISTER_BIT(arch->instruction_pointer));
        attr->sample_stack_user = stack_size;
    }
}

static size_t field_offset(struct tep_event *event, const char *name)
{
    const struct tep_format_field *field = tep_find_any_field(event, name);
    return field ? (size_t)field->offset : 0;
}

static void find_fields(struct channel *channel, struct tep_event *event)
{
    channel->thread_offset = field_offset(event, "common_pid");
    channel->address_offset =
        field_offset(event, "__probe_ret_ip") ?: field_offset(event, "__probe_ip");
    channel->which_offset = field_offset(event, WHICH_FIELD);
    for (enum slot_width width = 0; width < SLOT_WIDTH_COUNT; width++) {
        AUTO_FREE char *first = must_format("%s0", slot_prefix(width));
        channel->slot_offsets[width] = field_offset(event, first);
    }
    channel->attr = ring_event_attributes(PERF_TYPE_TRACEPOINT, (uint64_t)event->id);
    channel->attr.sample_type = ring_sample_type() | PERF_SAMPLE_RAW;
}

static struct error *read_format(struct channel *channel, const char *group, const char *name)
{
    AUTO_FREE char *format = tracefs_event_file_read(NULL, group, name, "format", NULL);
    if (!format)
        return error_from_errno("cannot read the format of %s/%s", group, name);
    struct tep_handle *parser = must_exist(tep_alloc());
    struct tep_event *event = NULL;
    if (tep_parse_format(parser, &event, format, strlen(format), group) == 0 && event)
        find_fields(channel, event);
    tep_free(parser);
    return channel->thread_offset > 0 && channel->address_offset > 0 && channel->which_offset > 0
               ? NULL
               : error_new("the kernel's format of %s/%s cannot be parsed", group, name);
}

/* Short snapshots make each hit cheaper, but their extra events make every context switch and fork
 * dearer, and take descriptors. That pays only where the hits are many. */
static bool deserves_short_snapshots(struct channel_shape shape, enum call_graph call_graph)
{
    return call_graph == CALL_GRAPH_DWARF && shape.wants_stack && shape.is_frequent;
}

struct error *channels_load(channel_array *channels, const struct plan *plan,
                            const struct probe_group *group, enum call_graph call_graph,
                            uint32_t stack_size)
{
    for (enum channel_kind kind = 0; kind < CHANNEL_COUNT; kind++) {
        struct channel_shape shape = channel_shape_of(plan, kind);
        if (!shape.is_used)
            continue;
        struct channel *channel = ARRAY_PUSH(
            channels, (struct channel){
                          .kind = kind,
                          .lane = shape.wants_stack ? LANE_BULK : LANE_RELEASES,
                          .has_stack = shape.wants_stack && call_graph != CALL_GRAPH_NONE,
                          .has_short_snapshots = deserves_short_snapshots(shape, call_graph),
                      });
        TRY(read_format(channel, group->name, shape.name));
        if (channel->has_stack)
            ask_for_stack(&channel->attr, call_graph, stack_size);
    }
    return NULL;
}
