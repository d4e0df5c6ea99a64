#include "trace/trace.h"

#include "trace/reader.h"

#include <sys/stat.h>

static const char *display_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

const char *trace_display_name(const struct trace_source *source)
{
    return display_name(source->paths[0]);
}

static uint64_t total_size(const struct trace_source *source)
{
    uint64_t total = 0;
    for (size_t i = 0; i < source->path_count; i++) {
        const char *path = source->paths[i];
        struct stat status;
        if ((strcmp(path, "-") == 0 ? fstat(0, &status) : stat(path, &status)) == 0 &&
            S_ISREG(status.st_mode))
            total += (uint64_t)status.st_size;
    }
    return total;
}

static struct error *read_by_content(struct reading *reading)
{
    bool found;
    TRY(reading_next_piece(reading, &found));
    return reading->is_perf_data ? read_perf_data(reading) : read_script_text(reading);
}

struct error *trace_read(const struct trace_source *source, const struct trace_consumer *consumer,
                         struct trace_facts *facts, struct warnings *warnings)
{
    struct reading reading = {
        .input = {.descriptor = -1},
        .facts = facts,
        .warnings = warnings,
        .source = source,
        .progress = {.report = source->progress, .total = total_size(source)}};
    relay_init(&reading.relay, consumer, facts);
    struct error *error = read_by_content(&reading);
    relay_deinit(&reading.relay);

    if (reading.input.damage)
        error = error_wrap(error, "%s", reading.input.damage);
    error = error_first(input_take_error(&reading.input), error);
    input_close(&reading.input);
    free(reading.directory_member);
    return error_wrap(error, "%s", display_name(source->paths[reading.pieces_opened - 1]));
}

void trace_facts_deinit(struct trace_facts *facts)
{
    ARRAY_FOR_EACH(type, &facts->events) {
        free(type->group);
        free(type->name);
        ARRAY_FOR_EACH(field, &type->fields)
            free(*field);
        ARRAY_FREE(&type->fields);
    }
    ARRAY_FREE(&facts->events);
}
