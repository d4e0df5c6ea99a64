#include "trace/script/sideband.h"

void script_send_sideband(struct trace_reader *trace, const struct script_line *line,
                          enum record_kind kind, const void *words, size_t size)
{
    struct record *record = relay_reserve(&trace->relay, size + 1);
    *record = (struct record){.time = line->time,
                              .pid = line->pid,
                              .tid = line->tid,
                              .size = (uint32_t)size + 1,
                              .kind = (uint8_t)kind};
    *(char *)mempcpy(record->words, words, size) = '\0';
    relay_commit(&trace->relay, NO_POSITION);
}

/* "(pid:tid)" */
static bool take_task(struct span *text, int32_t *pid, int32_t *tid)
{
    uint64_t first;
    uint64_t second;
    if (!span_drop_prefix(text, "(") || !span_take_decimal(text, &first) ||
        !span_drop_prefix(text, ":") || !span_take_decimal(text, &second))
        return false;
    *pid = (int32_t)first;
    *tid = (int32_t)second;
    return span_drop_prefix(text, ")");
}

static void handle_fork(struct trace_reader *trace, struct script_line line, struct span text)
{
    int32_t parent_pid;
    int32_t parent_tid;
    if (take_task(&text, &line.pid, &line.tid) && span_drop_prefix(&text, ":") &&
        take_task(&text, &parent_pid, &parent_tid))
        script_send_sideband(trace, &line, RECORD_FORK, &(uint64_t){(uint32_t)parent_pid},
                             sizeof(uint64_t));
}

void script_handle_sideband(struct trace_reader *trace, const struct script_line *line)
{
    struct trace_facts *facts = trace->facts;
    struct span text = line->event;
    uint64_t lost;
    if (span_drop_prefix(&text, "PERF_RECORD_LOST lost ") && span_take_decimal(&text, &lost)) {
        relay_drain(&trace->relay);
        facts->lost = saturating_add(facts->lost, lost);
        facts->loss_is_known = true;
        script_send_sideband(trace, line, RECORD_LOST, "", 0);
    } else if (!line->has_pid) {
        return; /* tasks are of no use without pids */
    } else if (span_drop_prefix(&text, "PERF_RECORD_FORK")) {
        handle_fork(trace, *line, text);
    } else if (span_drop_prefix(&text, "PERF_RECORD_EXIT")) {
        script_send_sideband(trace, line, RECORD_EXIT, "", 0);
    } else if (span_drop_prefix(&text, "PERF_RECORD_COMM exec: ")) {
        text.end = memrchr(text.at, ':', span_length(text)) ?: text.end;
        script_send_sideband(trace, line, RECORD_EXEC, text.at, span_length(text));
    }
}
