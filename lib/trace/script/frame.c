#include "trace/script/frame.h"

#include "arch/table.h"

/* Takes "(...)" off the end if it stands apart; a C++ parameter list does not. */
static bool take_parenthesized(struct span *text, struct span *inside)
{
    if (!span_ends_with(*text, ")"))
        return false;
    size_t depth = 0;
    for (const char *at = text->end; at-- > text->at;) {
        depth += *at == ')';
        if (*at != '(' || --depth > 0)
            continue;
        if (at > text->at && !is_blank(at[-1]))
            return false;
        *inside = (struct span){at + 1, text->end - 1};
        *text = span_trim((struct span){text->at, at});
        return true;
    }
    return false;
}

static void take_offset(struct span *symbol, uint64_t *offset)
{
    const char *plus = memrchr(symbol->at, '+', span_length(*symbol));
    if (!plus)
        return;
    struct span digits = {plus, symbol->end};
    if (span_drop_prefix(&digits, "+0x") && span_take_hex(&digits, offset) && span_is_empty(digits))
        symbol->end = plus;
}

/* A file's name may end in "+0x10" too, but not in a number that agrees with the address. */
static void take_module_offset(struct span *module, struct script_frame *frame)
{
    struct span name = *module;
    uint64_t offset = 0;
    take_offset(&name, &offset);
    if (name.end != module->end && (frame->address - offset) % ARCH_SMALLEST_PAGE == 0) {
        frame->load_bias = frame->address - offset;
        *module = name;
    }
}

static struct span unless_unknown(struct span name)
{
    return span_equals(name, "[unknown]") ? (struct span){name.at, name.at} : name;
}

bool script_parse_frame(struct span line, struct script_frame *frame)
{
    line = span_trim(line);
    struct span nothing = {line.at, line.at};
    *frame = (struct script_frame){.symbol = nothing, .module = nothing, .file = nothing};
    if (!span_take_hex(&line, &frame->address) || (!span_is_empty(line) && !is_blank(*line.at)))
        return false;

    line = span_trim(line);
    struct span module = nothing;
    if (take_parenthesized(&line, &module) && span_equals(module, "inlined")) {
        frame->is_inlined = true;
        module = nothing;
    }
    take_module_offset(&module, frame);
    take_offset(&line, &frame->symbol_offset);
    frame->symbol = unless_unknown(line);
    frame->module = unless_unknown(module);
    frame->is_unmapped = span_is_empty(frame->symbol) && span_equals(module, "[unknown]");
    return true;
}

static bool parse_source_line(struct span line, struct script_frame *frame)
{
    line = span_trim(line);
    bool is_inlined = span_drop_suffix(&line, " (inlined)");
    const char *colon = memrchr(line.at, ':', span_length(line));
    if (!colon)
        return false;
    struct span digits = {colon + 1, line.end};
    uint64_t number;
    if (!span_take_decimal(&digits, &number) || !span_is_empty(digits))
        return false;
    frame->is_inlined |= is_inlined;
    if (number > 0 && number <= UINT32_MAX) {
        frame->file = (struct span){line.at, colon};
        frame->line = (uint32_t)number;
    }
    return true;
}

bool script_is_source_line(struct span line)
{
    /* Without line information perf prints "module[address]" or "symbol+offset" there. */
    return span_starts_with(line, "  ") &&
           (parse_source_line(line, &(struct script_frame){0}) ||
            span_ends_with(span_trim(line), "]") || span_find(line, "+"));
}

bool script_next_frame(struct span *lines, struct script_frame *frame)
{
    while (!span_is_empty(*lines)) {
        if (!script_parse_frame(span_take_until(lines, '\n'), frame))
            continue;
        struct span rest = *lines;
        struct span next = span_take_until(&rest, '\n');
        if (!script_parse_frame(next, &(struct script_frame){0}) && parse_source_line(next, frame))
            *lines = rest;
        return true;
    }
    return false;
}
