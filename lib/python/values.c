#include "python/values.h"

#include <iconv.h>

#define LONGEST_LINE_TABLE (4 << 20)
#define NO_LINE (-128)
#define INSTRUCTION_SIZE 2

uint64_t python_word(const struct python_memory *memory, uint64_t address)
{
    uint64_t word;
    memory->read(memory->context, address, &word, sizeof word);
    return word;
}

static char *to_utf8(uint32_t *characters, size_t count)
{
    size_t left = count * sizeof *characters;
    size_t room = left;
    char *text = must_alloc(room + 1, 1);
    iconv_t converter = iconv_open("UTF-8//IGNORE", "UCS-4LE");
    iconv(converter, &(char *){(char *)characters}, &left, &(char *){text}, &room);
    iconv_close(converter);
    return text;
}

char *python_name(const struct python_memory *memory, uint64_t string)
{
    uint64_t header[PY_STR_STATE / sizeof(uint64_t) + 1];
    memory->read(memory->context, string, header, sizeof header);
    const uint64_t length = header[PY_SIZE / sizeof *header];
    const uint64_t state = header[PY_STR_STATE / sizeof *header];
    const bool is_ascii = (state & PY_STR_FORM) == PY_STR_PLAIN_ASCII;
    const size_t width = state >> 2 & 7;
    const bool is_compact = state >> 5 & 1;
    char bytes[LONGEST_PYTHON_NAME * sizeof(uint32_t)];
    if (length > LONGEST_PYTHON_NAME || !is_compact || (width != 1 && width != 2 && width != 4) ||
        !memory->read(memory->context,
                      string +
                          (is_ascii ? memory->layout->ascii_size : memory->layout->unicode_size),
                      bytes, length * width))
        return NULL;
    if (is_ascii)
        return memchr(bytes, 0, length) ? NULL : must_copy_text(bytes, length);
    uint32_t characters[LONGEST_PYTHON_NAME];
    for (size_t i = 0; i < length; i++) {
        characters[i] = 0;
        memcpy(&characters[i], bytes + i * width, width);
        if (characters[i] == 0)
            return NULL;
    }
    return to_utf8(characters, length);
}

byte_array python_line_table(const struct python_memory *memory, uint64_t table)
{
    byte_array bytes = {0};
    const uint64_t size = python_word(memory, table + PY_SIZE);
    if (size - 1 < LONGEST_LINE_TABLE) {
        ARRAY_RESERVE(&bytes, size);
        bytes.count =
            memory->read(memory->context, table + PY_BYTES_DATA, bytes.items, size) ? size : 0;
    }
    return bytes;
}

static int64_t line_by_starts(struct cursor table, int64_t line, uint64_t offset)
{
    for (uint64_t start = 0; cursor_left(&table) >= 2 && (start += cursor_u8(&table)) <= offset;)
        line += (int8_t)cursor_u8(&table);
    return line;
}

static int64_t line_by_ranges(struct cursor table, int64_t line, uint64_t offset)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2;) {
        end += cursor_u8(&table);
        const int8_t step = (int8_t)cursor_u8(&table);
        line += step == NO_LINE ? 0 : step;
        if (offset < end)
            return step == NO_LINE ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, with the sign in the lowest of all. */
static int64_t read_step(struct cursor *table)
{
    uint64_t value = 0;
    uint8_t byte = 64;
    for (unsigned shift = 0; byte & 64 && shift < 36; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte & 63) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set, so the columns need not be understood. */
static int64_t line_with_columns(struct cursor table, int64_t line, uint64_t offset)
{
    enum {
        SAME_LINE = 10,
        FIRST_WITH_STEP = 13,
        WITHOUT_LINE = 15
    };
    for (uint64_t end = 0; cursor_left(&table) > 0;) {
        const uint8_t byte = cursor_u8(&table);
        const int form = byte >> 3 & 15;
        if (!(byte & 0x80))
            continue;
        if (form != WITHOUT_LINE)
            line += form >= FIRST_WITH_STEP ? read_step(&table) : MAX(form - SAME_LINE, 0);
        end += INSTRUCTION_SIZE * ((byte & 7U) + 1);
        if (offset < end)
            return form == WITHOUT_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line(const struct python_layout *layout, struct cursor table, uint32_t first_line,
                     uint64_t code, uint64_t position)
{
    const int64_t offset =
        layout->lines == LINES_WITH_COLUMNS ? (int64_t)(position - code - layout->code.instructions)
        : layout->lines == LINES_BY_RANGES  ? INSTRUCTION_SIZE * (int64_t)(int32_t)position
                                            : (int32_t)position;
    if (offset < 0) /* it has not begun */
        return offset >= -INSTRUCTION_SIZE ? first_line : 0;
    static int64_t (*const readers[])(struct cursor, int64_t, uint64_t) = {
        line_by_starts, line_by_ranges, line_with_columns};
    const int64_t line = readers[layout->lines](table, first_line, (uint64_t)offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
