#include "python/layout.h"

/* clang-format off */
static const struct python_layout layouts[] = {
    {9, ATTRIBUTES_IN_DICT, LINES_BY_STARTS, false, 4096, 48, 72, 24, 32,
     .heap_type = {880, 840, 864}, .function = {16, 24, 32, 48},
     .code = {16, 40, 104, 112, 120, 0, 64, 72, 88, 80},
     .frame = {24, 32, 48, 104, 360, 0, 0, false, 0}, .generator = {16, 0},
     .thread = {24, 176, 192, false, 0}, .interpreter = {8, 640}},
    {10, ATTRIBUTES_IN_DICT, LINES_BY_RANGES, false, 16384, 48, 72, 24, 32,
     .heap_type = {888, 848, 872}, .function = {48, 16, 56, 72},
     .code = {16, 40, 104, 112, 120, 0, 64, 72, 88, 80},
     .frame = {24, 32, 48, 96, 352, 0, 0, false, 0}, .generator = {16, 0},
     .thread = {24, 176, 192, false, 0}, .interpreter = {8, 640}},
    {11, ATTRIBUTES_BESIDE_DICT, LINES_WITH_COLUMNS, false, 16384, 48, 72, 24, 40,
     .heap_type = {904, 848, 872}, .function = {48, 16, 56, 72},
     .code = {56, 72, 112, 128, 136, 184, 32, 96, 0, 0},
     .frame = {48, 32, 8, 56, 72, 68, 1, false, 48}, .generator = {80, 75},
     .thread = {56, 152, 176, true, 8}, .interpreter = {16, 672}},
    {12, ATTRIBUTES_FOR_DICT, LINES_WITH_COLUMNS, false, 16384, 40, 56, 24, 40,
     .heap_type = {920, 856, 880}, .function = {48, 16, 56, 72},
     .code = {52, 68, 112, 128, 136, 192, 32, 96, 0, 0},
     .frame = {8, 0, 24, 56, 72, 70, 3, true, 48}, .generator = {72, 67},
     .thread = {56, 136, 160, true, 0}, .interpreter = {72, 136}},
    {13, ATTRIBUTES_INLINE, LINES_WITH_COLUMNS, false, 16384, 40, 56, 24, 40,
     .heap_type = {928, 856, 880}, .function = {48, 16, 56, 72},
     .code = {52, 68, 112, 128, 136, 200, 32, 96, 0, 0},
     .frame = {8, 0, 24, 56, 72, 70, 3, true, 64}, .generator = {72, 67},
     .thread = {72, 152, 168, false, 0}, .interpreter = {7344, 7424}},
    {14, ATTRIBUTES_INLINE, LINES_WITH_COLUMNS, true, 16384, 40, 56, 32, 40,
     .heap_type = {936, 856, 880}, .function = {48, 16, 56, 72},
     .code = {52, 68, 112, 128, 136, 208, 32, 96, 0, 0},
     .frame = {8, 0, 24, 56, 80, 74, 3, true, 72}, .generator = {72, 67},
     .thread = {72, 152, 168, false, 0}, .interpreter = {7344, 7432}},
};
/* clang-format on */

const struct python_layout *python_layout_of(unsigned minor)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor)
            return &layouts[i];
    return NULL;
}

uint32_t pool_block_size(const struct python_layout *layout, const struct python_pool *header)
{
    const uint32_t size = (header->size_index + 1) * PY_BLOCK_UNIT;
    const bool is_pool = header->size_index < PY_BLOCK_SIZES &&
                         header->last_place == layout->pool_size - size &&
                         header->untouched - sizeof *header <= layout->pool_size - sizeof *header &&
                         (header->untouched - sizeof *header) % size == 0;
    return is_pool ? size : 0;
}
