#include "record/perf/tracepoint.h"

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
            arch, arch->callee_saved | 1U << arch->stack_pointer | 1U << arch->instruction_pointer);
        attr->sample_stack_user = stack_size;
    }
}

static size_t field_offset(struct tep_event *event, const char *name)
{
    const struct tep_format_field *field = tep_find_any_field(event, name);
    return field ? (size_t)field->offset : 0;
}

static void replace_once(char **text, const char *old, const char *new)
{
    const char *found = strstr(*text, old);
    if (!found)
        return;
    char *changed = must_format("%.*s%s%s", (int)(found - *text), *text, new, found + strlen(old));
    free(*text);
    *text = changed;
}

/* Describes the event as the file will hold it. */
static void put_stack_end_in_format(struct tracepoint *tracepoint, const char *event_name)
{
    const char *name = meaning_field_name(event_name, OPERAND_STACK_END);
    size_t offset = tracepoint->stack_end_offset;
    AUTO_FREE char *old_field =
        must_format("u64 " STACK_POINTER_FIELD ";\toffset:%zu;\tsize:8;", offset);
    AUTO_FREE char *field = must_format("u8 %s;\toffset:%zu;\tsize:1;", name, offset);
    AUTO_FREE char *conversion = must_format(" %s=%%u", name);
    AUTO_FREE char *argument = must_format("REC->%s", name);
    replace_once(&tracepoint->format, old_field, field);
    replace_once(&tracepoint->format, " " STACK_POINTER_FIELD "=0x%Lx", conversion);
    replace_once(&tracepoint->format, "REC->" STACK_POINTER_FIELD, argument);
}

static struct error *read_format(struct tracepoint *tracepoint, const struct probe_group *group,
                                 const char *name)
{
    tracepoint->format = tracefs_event_file_read(NULL, group->name, name, "format", NULL);
    if (!tracepoint->format)
        return error_from_errno("cannot read the format of %s/%s", group->name, name);
    struct tep_handle *parser = must_exist(tep_alloc());
    struct tep_event *event = NULL;
    bool is_parsed = tep_parse_format(parser, &event, tracepoint->format,
                                      strlen(tracepoint->format), group->name) == 0 &&
                     event;
    if (is_parsed) {
        tracepoint->thread_offset = field_offset(event, "common_pid");
        tracepoint->address_offset =
            field_offset(event, "__probe_ret_ip") ?: field_offset(event, "__probe_ip");
        tracepoint->stack_end_offset = field_offset(event, STACK_POINTER_FIELD);
        put_stack_end_in_format(tracepoint, name);
        tracepoint->attr = ring_event_attributes(PERF_TYPE_TRACEPOINT, (uint64_t)event->id);
        tracepoint->attr.sample_type = ring_sample_type() | PERF_SAMPLE_RAW;
    }
    tep_free(parser);
    return tracepoint->thread_offset > 0 && tracepoint->address_offset > 0
               ? NULL
               : error_new("the kernel's format of %s/%s cannot be parsed", group->name, name);
}

/* Short snapshots make each hit cheaper, but their extra events make every context switch and fork
 * dearer, and take descriptors. That pays only where the hits are many. */
static bool deserves_short_snapshots(const struct probe_event *event, enum call_graph call_graph)
{
    return call_graph == CALL_GRAPH_DWARF && event_wants_stack(event) && event->is_frequent;
}

struct error *tracepoints_load(struct tracepoints *tracepoints, const struct plan *plan,
                               const struct probe_group *group, enum call_graph call_graph,
                               uint32_t stack_size)
{
    *tracepoints = (struct tracepoints){.group = *group};
    ARRAY_FOR_EACH(event, &plan->events) {
        struct tracepoint *tracepoint =
            ARRAY_PUSH(&tracepoints->list,
                       (struct tracepoint){
                           .lane = event_releases(event) || event->role == ROLE_MARK ? LANE_RELEASES
                                                                                     : LANE_BULK,
                           .has_stack = event_wants_stack(event) && call_graph != CALL_GRAPH_NONE,
                           .has_short_snapshots = deserves_short_snapshots(event, call_graph),
                           .is_inside_function = !event->is_return_probe,
                       });
        TRY(read_format(tracepoint, group, event->name));
        if (tracepoint->has_stack)
            ask_for_stack(&tracepoint->attr, call_graph, stack_size);
    }
    return NULL;
}

void tracepoints_deinit(struct tracepoints *tracepoints)
{
    ARRAY_FREE_EACH(tracepoint, &tracepoints->list, free(tracepoint->format));
}
