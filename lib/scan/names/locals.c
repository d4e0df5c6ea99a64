#include "scan/names/locals.h"

#include "base/text.h"
#include "elf/elf_file.h"
#include "unwind/rule.h"

#include <dwarf.h>

enum {
    MAX_FRAMES = 256,
    MAX_LOCALS = 256,                /* of one frame */
    BASE_IS_CFA = ARCH_MAX_REGISTERS /* else a frame's base is a register */
};

#define DEEPEST_STACK MIB

struct code_place {
    struct rule rule;
    unsigned base;
    local_array locals; /* their addresses count from the base */
};

void frame_cache_deinit(struct frame_cache *cache)
{
    ARRAY_FREE_EACH(place, &cache->places, (rule_deinit(&place->rule), ARRAY_FREE(&place->locals)));
    number_set_deinit(&cache->addresses);
}

/* NULL unless the location is one plain operation. */
static const Dwarf_Op *simple_location(Dwarf_Die *die, unsigned name, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    return dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), address, &steps, &count, 1) ==
                       1 &&
                   count == 1
               ? steps
               : NULL;
}

struct collecting {
    struct mapped_file *file;
    uint64_t address; /* DWARF's */
    const char *function;
    local_array *locals;
};

static const char *function_around(const struct collecting *collecting, Dwarf_Die *die,
                                   size_t depth)
{
    for (Dwarf_Die *scope = die; scope > die - depth; scope--)
        if (dwarf_tag(scope - 1) == DW_TAG_inlined_subroutine)
            return dwarf_diename(scope - 1);
    return collecting->function;
}

static bool collect(Dwarf_Die *die, size_t depth, void *context)
{
    struct collecting *collecting = context;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
        return dwarf_haspc(die, collecting->address) == 1;
    if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter)
        return false;
    const Dwarf_Op *location = simple_location(die, DW_AT_location, collecting->address);
    const char *name = dwarf_diename(die);
    if (!location || location->atom != DW_OP_fbreg || !name || starts_with(name, "__"))
        return false;
    struct local local = {location->number, function_around(collecting, die, depth), *die,
                          shape_of_typed(&collecting->file->names->shapes, die)};
    if (local.function && local.shape && local.shape->kind >= SHAPE_POINTER &&
        collecting->locals->count < MAX_LOCALS)
        ARRAY_PUSH(collecting->locals, local);
    return false;
}

static void read_locals(struct code_place *place, struct mapped_file *file, uint64_t address)
{
    mapped_file_read_debug_data(file);
    address += file->names->code_index.bias - file->bias;
    struct debug_unit *unit = debug_index_find_unit(&file->names->code_index, address);
    Dwarf_Die calls[MAX_SCOPE_DEPTH];
    const Dwarf_Op *base = unit && debug_unit_find_calls(unit, address, calls) > 0
                               ? simple_location(calls, DW_AT_frame_base, address)
                               : NULL;
    if (!base)
        return;
    place->base =
        base->atom == DW_OP_call_frame_cfa ? BASE_IS_CFA : base->atom - (unsigned)DW_OP_reg0;
    if (base->atom == DW_OP_call_frame_cfa || place->base < ARCH_MAX_REGISTERS)
        debug_walk(calls, collect,
                   &(struct collecting){file, address, dwarf_diename(calls), &place->locals});
}

static const struct code_place *place_at(struct frame_cache *cache,
                                         const struct mapped_files *files, uint64_t address)
{
    uint32_t id = number_set_intern(&cache->addresses, address);
    if (id < cache->places.count)
        return &cache->places.items[id];
    struct code_place *place =
        ARRAY_PUSH(&cache->places, (struct code_place){.rule.kind = RULE_NO_FILE});
    struct mapped_file *file = mapped_file_open_at(files, address);
    uint64_t offset;
    if (file && elf_address_to_offset(file->module->elf, address - file->bias, &offset)) {
        rule_decode(&place->rule, files->image->arch, file->module, offset);
        read_locals(place, file, address);
    }
    return place;
}

static uint64_t end_of_code(const struct process_image *image)
{
    size_t count = image->regions.count;
    while (count > 0 && !image->regions.items[count - 1].is_executable)
        count--;
    return count > 0 ? image->regions.items[count - 1].end : 0;
}

static struct snapshot snapshot_of(const struct process_image *image,
                                   const struct image_thread *thread, byte_array *stack)
{
    const struct arch *arch = image->arch;
    struct snapshot snapshot = {
        .arch = arch, .code_mask = arch_code_mask(arch, end_of_code(image)), .is_exact = true};
    snapshot.registers.values[arch->return_address] = thread->link_register;
    snapshot.registers.values[arch->instruction_pointer] = thread->instruction_pointer;
    snapshot.registers.values[arch->stack_pointer] = thread->stack_pointer;
    snapshot.registers.values[arch->frame_pointer] = thread->frame_pointer;
    snapshot.registers.known = REGISTER_BIT(arch->instruction_pointer) |
                               REGISTER_BIT(arch->stack_pointer) |
                               REGISTER_BIT(arch->frame_pointer) | arch_link_register(arch);
    const struct image_region *region = image_region_at(image, thread->stack_pointer);
    snapshot.start = thread->stack_pointer;
    const uint64_t size = region ? MIN(region->end - snapshot.start, DEEPEST_STACK) : 0;
    ARRAY_RESERVE(stack, size);
    snapshot.bytes = stack->items;
    snapshot.size = image_read(image, snapshot.start, stack->items, size) ? size : 0;
    return snapshot;
}

static int compare_locals(const void *left, const void *right)
{
    const struct local *a = left;
    const struct local *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->shape->size, b->shape->size);
}

void find_locals(struct frame_cache *cache, const struct mapped_files *files,
                 const struct image_thread *thread, local_array *locals)
{
    const struct arch *arch = files->image->arch;
    AUTO_FREE byte_array stack = {0};
    struct snapshot snapshot = snapshot_of(files->image, thread, &stack);
    locals->count = 0;
    for (int depth = 0; depth < MAX_FRAMES; depth++) {
        struct registers own = snapshot.registers;
        const struct code_place *place =
            place_at(cache, files, own.values[arch->instruction_pointer] - !snapshot.is_exact);
        if (rule_apply(&place->rule, &snapshot) != STACK_GOES_ON)
            break;
        if (place->locals.count == 0 ||
            (place->base != BASE_IS_CFA && !(own.known >> place->base & 1)))
            continue;
        uint64_t base = place->base == BASE_IS_CFA ? snapshot.registers.values[arch->stack_pointer]
                                                   : own.values[place->base];
        ARRAY_FOR_EACH(local, &place->locals)
            ARRAY_PUSH(locals, *local)->address += base;
    }
    ARRAY_SORT(locals, compare_locals);
}
