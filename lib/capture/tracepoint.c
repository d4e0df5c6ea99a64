#include "capture/tracepoint.h"

#include "capture/short_snapshots.h"

#include <event-parse.h>

static void ask_for_stack(struct perf_event_attr *attr, enum call_graph call_graph,
                          uint32_t stack_size)
{
    if (call_graph == CALL_GRAPH_FP) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_kernel = true;
    } else {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        /* No other register means anything to a caller at a return. */
        attr->sample_regs_user =
            registers_perf_mask(ARCH_CALLEE_SAVED | 1U << REGISTER_SP | 1U << REGISTER_IP);
        attr->sample_stack_user = stack_size;
    }
}

static size_t field_offset(struct tep_event *event, const char *name)
{
    const struct tep_format_field *field = tep_find_any_field(event, name);
    return field ? (size_t)field->offset : 0;
}

/* Removes `start` and what follows it, up to any of the `stops` or the end. */
static void cut_out(char *text, const char *start, const char *stops)
{
    char *from = strstr(text, start);
    if (!from)
        return;
    const char *rest = from + strlen(start);
    rest += strcspn(rest, stops);
    memmove(from, rest, strlen(rest) + 1);
}

static void hide_stack_pointer(char *format)
{
    cut_out(format, "\n\tfield:u64 " STACK_POINTER_FIELD ";", "\n");
    cut_out(format, " " STACK_POINTER_FIELD "=", "\"");
    cut_out(format, ", REC->" STACK_POINTER_FIELD, "\n");
}

static struct error *read_format(struct tracepoint *tracepoint, const struct probe_group *group,
                                 const char *name)
{
    TRY(uprobes_read_format(group, name, &tracepoint->format));
    struct tep_handle *parser = must_exist(tep_alloc());
    struct tep_event *event = NULL;
    bool is_parsed = tep_parse_format(parser, &event, tracepoint->format,
                                      strlen(tracepoint->format), group->name) == 0 &&
                     event;
    if (is_parsed) {
        tracepoint->thread_offset = field_offset(event, "common_pid");
        tracepoint->address_offset =
            field_offset(event, "__probe_ret_ip") ?: field_offset(event, "__probe_ip");
        tracepoint->stack_end_offset =
            field_offset(event, meaning_field_name(name, OPERAND_STACK_END));
        tracepoint->filter_offset = field_offset(event, STACK_POINTER_FIELD);
        hide_stack_pointer(tracepoint->format);
        tracepoint->attr = ring_event_attributes(PERF_TYPE_TRACEPOINT, (uint64_t)event->id);
        tracepoint->attr.sample_type = ring_sample_type() | PERF_SAMPLE_RAW;
    }
    tep_free(parser);
    return tracepoint->thread_offset > 0 && tracepoint->address_offset > 0
               ? NULL
               : error_new("the kernel's format of %s/%s cannot be parsed", group->name, name);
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
    ARRAY_FOR_EACH(tracepoint, &tracepoints->list)
        free(tracepoint->format);
    ARRAY_FREE(&tracepoints->list);
}
