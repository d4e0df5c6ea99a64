#include "findings/cause/code.h"

#include "findings/backtrace.h"
#include "stacks/source_lines.h"

enum {
    NEAR_CALLS = 3,
    NAMELESS_WRAPPERS = 2, /* in a stripped file, the innermost functions are likely to be */
    MAX_CALLS = NAMELESS_WRAPPERS + NEAR_CALLS,
};

struct calls {
    const struct location *items[MAX_CALLS];
    size_t count;
};

static struct calls find_calls(struct symbolizer *symbolizer, struct stack stack, bool only_own)
{
    struct calls calls = {0};
    for (size_t i = 0; i < stack.depth && calls.count < MAX_CALLS; i++) {
        const location_array *locations = symbolize_frame(symbolizer, stack.frames[i]);
        ARRAY_FOR_EACH(location, locations)
            if (calls.count < MAX_CALLS &&
                (only_own ? is_own_code(location) : !location->is_inlined))
                calls.items[calls.count++] = location;
    }
    return calls;
}

static uint64_t function_at(const struct calls *calls, size_t index)
{
    return index < calls->count ? calls->items[index]->function_key : 0;
}

/* Most stacks have none, and their outer frames need no names. */
static uint64_t find_python_line(struct symbolizer *symbolizer, stack_id id)
{
    const struct stack stack = stacks_get(symbolizer->stacks, id);
    AUTO_FREE location_array lines = {0};
    for (size_t i = 0; i < stack.depth; i++) {
        const struct module *module = symbolizer_module_of(symbolizer, stack.frames[i]);
        if (module && parse_source_line(module->path, &(struct source_line){0}))
            ARRAY_PUSH(&lines, *symbolize_frame(symbolizer, stack.frames[i])->items);
    }
    const struct location *line = backtrace_python_line(&lines);
    return line ? hash_mix(line->function_key, line->line) | 1 : 0;
}

static struct near_code find_near_code(struct symbolizer *symbolizer, stack_id id)
{
    struct stack stack = stacks_get(symbolizer->stacks, id);
    struct calls calls = find_calls(symbolizer, stack, true);
    uint32_t line = calls.count > 0 ? calls.items[0]->line : 0;
    if (calls.count == 0)
        calls = find_calls(symbolizer, stack, false);

    struct near_code code = {.function = function_at(&calls, 0), .caller = function_at(&calls, 1)};
    code.with_caller = code.line = hash_mix(code.function, line) | 1;
    code.python_line = find_python_line(symbolizer, id);
    if (code.python_line)
        code.with_caller = code.line = hash_mix(code.line, code.python_line) | 1;
    size_t next = 1;
    for (; next <= MIN(calls.count, NAMELESS_WRAPPERS) && !calls.items[next - 1]->function; next++)
        code.with_caller = hash_mix(code.with_caller, function_at(&calls, next));
    code.with_caller = hash_mix(code.with_caller, function_at(&calls, next));
    code.with_two_callers = hash_mix(code.with_caller, function_at(&calls, next + 1));
    return code;
}

struct near_code code_near(struct code_index *index, stack_id stack)
{
    struct near_code *code = ARRAY_AT_GROWING(&index->of_stack, stack);
    if (code->line == 0)
        *code = find_near_code(index->symbolizer, stack);
    return *code;
}

void code_index_deinit(struct code_index *index)
{
    ARRAY_FREE(&index->of_stack);
}
