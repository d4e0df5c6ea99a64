#include "trace/trace.h"

#include "trace/decoder.h"
#include "trace/reading.h"

const char *trace_display_name(const struct trace_source *source)
{
    return strcmp(source->paths[0], "-") == 0 ? "standard input" : source->paths[0];
}

static struct error *read_by_content(struct reading *reading)
{
    struct input *input = reading->input;
    TRY(input_unwrap(input));
    size_t size = input_fill(input, 8);
    TRY(input_take_error(input));
    if (size == 0)
        return error_new("it is empty; a trace is perf.data or the output of `perf script`");
    return looks_like_perf_data(input->at, size) ? read_perf_data(reading)
                                                 : read_script_text(reading);
}

struct error *trace_read(const struct trace_source *source, const struct trace_consumer *consumer,
                         struct trace_facts *facts, struct warnings *warnings)
{
    if (source->path_count > 1)
        return error_new("one trace at a time");
    struct input input;
    struct error *error = input_open(&input, source->paths[0]);
    if (!error) {
        input.progress = source->progress;
        error = read_by_content(&(struct reading){&input, consumer, facts, warnings});
        error = error_first(input_take_error(&input), error);
        if (input.damage && error)
            error = error_wrap(error, "%s", input.damage);
        else if (input.damage)
            warnings_add(warnings, "%s", input.damage);
        facts->truncated |= input.damage != NULL;
        input_close(&input);
    }
    return error_wrap(error, "%s", trace_display_name(source));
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
