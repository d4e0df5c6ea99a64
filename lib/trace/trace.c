#include "trace/trace.h"

#include "arch/arch.h"
#include "trace/perf/reader.h"
#include "trace/script/reader.h"

#include <sys/stat.h>

static const char *display_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

const char *trace_display_name(const struct trace_source *source)
{
    return source->name ?: display_name(source->paths[0]);
}

static uint64_t total_size(const struct trace_source *source)
{
    uint64_t total = 0;
    for (size_t i = 0; i < source->path_count; i++) {
        const char *path = source->paths[i];
        struct stat status;
        if ((strcmp(path, "-") == 0 ? fstat(source->stream, &status) : stat(path, &status)) == 0 &&
            S_ISREG(status.st_mode))
            total += (uint64_t)status.st_size;
    }
    return total;
}

static struct error *read_by_content(struct trace_reader *trace)
{
    bool found;
    TRY(trace_next_piece(trace, &found));
    return trace->is_perf_data ? read_perf_data(trace) : read_script_text(trace);
}

struct error *trace_read(const struct trace_source *source, const struct trace_consumer *consumer,
                         struct trace_facts *facts, struct warnings *warnings)
{
    struct trace_reader trace = {
        .input = {.descriptor = -1},
        .facts = facts,
        .warnings = warnings,
        .source = source,
        .progress = {.report = source->progress, .total = total_size(source)}};
    facts->arch = arch_assumed;
    facts->page_size = ARCH_SMALLEST_PAGE;
    relay_init(&trace.relay, consumer, facts, &trace.input);
    struct error *error = read_by_content(&trace);
    relay_deinit(&trace.relay);

    if (trace.input.damage)
        error = error_wrap(error, "%s", trace.input.damage);
    error = error_first(input_take_error(&trace.input), error);
    input_close(&trace.input);
    free(trace.path);
    return error_wrap(error, "%s",
                      source->name ?: display_name(source->paths[trace.pieces_opened - 1]));
}

void trace_facts_deinit(struct trace_facts *facts)
{
    ARRAY_FOR_EACH(type, &facts->events) {
        free(type->group);
        free(type->name);
        ARRAY_FREE_EACH(field, &type->fields, free(*field));
    }
    ARRAY_FREE(&facts->events);
    ARRAY_FREE(&facts->scans);
}
