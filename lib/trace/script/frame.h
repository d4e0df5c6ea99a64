/* The frame lines of `perf script` text:
 *
 *     address [symbol[+0xoffset]] [(module[+0xoffset]) | (inlined)]
 *       [file:line [(inlined)]]
 *
 * The address is an offset in the module's file, but since perf 6.12 it is the one in memory. */
#pragma once

#include "base/span.h"

/* What the text does not give is empty or zero. */
struct script_frame {
    uint64_t address;
    struct span symbol, module, file;
    uint64_t symbol_offset;
    uint64_t load_bias; /* from the offset in the module to the address, by `-F +dsoff` */
    uint32_t line;
    bool is_inlined;
    bool is_unmapped; /* perf knew neither its symbol nor its module */
};

bool script_parse_frame(struct span line, struct script_frame *frame);
/* Whether the line could be what `-F +srcline` prints under a frame. */
bool script_is_source_line(struct span line);

/* Takes the next frame, with its source line if it has one, from a run of lines. */
bool script_next_frame(struct span *lines, struct script_frame *frame);
