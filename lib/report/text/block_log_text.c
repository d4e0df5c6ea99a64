#include "report/text/block_log_text.h"

#include "report/stack_text.h"
#include "report/text/style.h"

#include <inttypes.h>

struct printer {
    FILE *out;
    struct style style;
    struct block_log *log;
    uint64_t *number_of_life; /* from 1, leaving out those that were retracted */
    uint64_t blocks, resizes, releases;
    struct holding held;
};

static const char *verb_of(const struct printer *printer, enum change_kind kind)
{
    static const char *const verbs[][3] = {
        [CHANGE_ALLOCATED] = {"alloc", "map", "acquire"},
        [CHANGE_RESIZED] = {"realloc", "remap", "reopen"},
        [CHANGE_FREED] = {"free", "unmap", "release"},
        [CHANGE_TRIMMED] = {"trim", "trim", "trim"},
        [CHANGE_REPLACED] = {"reused", "reused", "reused"},
        [CHANGE_DISCARDED] = {"exec", "exec", "exec"},
        [CHANGE_UNKNOWN_FREED] = {"free", "unmap", "release"},
    };
    const struct resource_kind *resource = &printer->log->resource;
    return verbs[kind][resource->has_ranges ? 1 : resource->has_sizes ? 0 : 2];
}

static void count(struct printer *printer, const struct block_event *event)
{
    if (event->kind == CHANGE_UNKNOWN_FREED)
        return;
    bool is_new = event->kind == CHANGE_ALLOCATED || event->joins;
    bool is_over = event->kind != CHANGE_ALLOCATED && event->kind != CHANGE_RESIZED &&
                   event->kind != CHANGE_TRIMMED;
    if (is_new)
        printer->number_of_life[event->life] = ++printer->blocks;
    printer->resizes += event->kind == CHANGE_RESIZED;
    printer->releases += is_over;
    printer->held.blocks = printer->held.blocks + is_new + event->splits - is_over;
    printer->held.bytes += event->size - (event->joins ? 0 : event->old_size);
}

static void write_block(const struct printer *printer, uint64_t address, uint64_t size)
{
    if (printer->log->resource.has_sizes)
        fprintf(printer->out, "%" PRIu64 " bytes at 0x%" PRIx64, size, address);
    else
        fprintf(printer->out, "handle 0x%" PRIx64, address);
}

static void write_blocks(const struct printer *printer, const struct block_event *event)
{
    FILE *out = printer->out;
    if (event->kind == CHANGE_UNKNOWN_FREED) {
        fprintf(out, "0x%" PRIx64 ", which is not a live block of this trace", event->old_address);
        return;
    }
    fprintf(out, "#%" PRIu64 "  ", printer->number_of_life[event->life]);
    if (event->kind != CHANGE_ALLOCATED)
        write_block(printer, event->old_address, event->old_size);
    if (event->kind == CHANGE_RESIZED)
        fputs(" -> ", out);
    if (event->kind == CHANGE_ALLOCATED || event->kind == CHANGE_RESIZED)
        write_block(printer, event->address, event->size);
    if (event->kind == CHANGE_REPLACED)
        fputs(", whose free is missing", out);
}

static void write_event(const struct printer *printer, const struct block_event *event)
{
    FILE *out = printer->out;
    const struct block_log *log = printer->log;
    if (event->position > 0)
        fprintf(out, "%s %" PRIu64 "  ", log->trace.is_text ? "line" : "event", event->position);
    if (log->trace.has_times)
        fprintf(out, "%.6f s  ", to_seconds(event->time));
    fprintf(out, "%s%s%s  ", printer->style.strong, verb_of(printer, event->kind),
            printer->style.plain);
    write_blocks(printer, event);
    fprintf(out, "  held %" PRIu64, printer->held.blocks);
    if (log->has_several_processes)
        fprintf(out, "  pid %d", event->pid);
    if (event->tid > 0 && log->has_several_threads)
        fprintf(out, "  tid %d", event->tid);

    struct symbolizer *symbolizer = &printer->log->symbolizer;
    if (event->kind == CHANGE_ALLOCATED || event->kind == CHANGE_RESIZED)
        fprintf(out, "  site %08" PRIx64, backtrace_fingerprint(symbolizer, event->stack) >> 32);
    fputc('\n', out);
    AUTO_FREE location_array locations = {0};
    if (event->stack != NO_STACK)
        symbolize_stack(symbolizer, event->stack, &locations);
    if (locations.count > 0)
        write_stack(out, &locations, SIZE_MAX);
}

static void write_totals(const struct printer *printer)
{
    FILE *out = printer->out;
    if (printer->blocks == 0) {
        fputs("No block of this trace matches.\n", out);
        return;
    }
    fprintf(out, "\n%s followed, %s resize%s, %s released; still held: %s",
            format_count(printer->blocks).text, format_count(printer->resizes).text,
            plural(printer->resizes), format_count(printer->releases).text,
            format_count(printer->held.blocks).text);
    if (printer->log->resource.has_sizes)
        fprintf(out, " (%s)", format_bytes((double)printer->held.bytes).text);
    fputs(".\n", out);
}

void write_block_log(FILE *out, struct block_log *log)
{
    AUTO_FREE uint64_t *numbers = must_alloc(log->count + 1, sizeof *numbers);
    struct printer printer = {out, style_for(out), log, .number_of_life = numbers};
    for (size_t i = 0; i < log->events.count && !ferror(out); i++) {
        const struct block_event *event = &log->events.items[i];
        count(&printer, event);
        write_event(&printer, event);
    }
    write_totals(&printer);
}
