/* Registers and stack memory, unwound by the real call frame information of the C library and
 * the dynamic linker, which between them have signal frames and expressions. */
#include "fuzz.h"

#include "base/cursor.h"
#include "elf/loader.h"
#include "unwind/unwinder.h"

#include <dlfcn.h>
#include <sys/auxv.h>

enum {
    PID = 1,
    MODULE_SPAN = 1 << 21 /* the modules lie side by side from here, so small words are code */
};

static struct modules modules;
static struct stacks stacks;
static struct address_spaces spaces;
static struct unwinder unwinder;

static void map_module_of(const void *address, uint64_t start)
{
    Dl_info info;
    if (!dladdr(address, &info))
        abort();
    module_id module = modules_intern(&modules, info.dli_fname, NULL, 0);
    if (!module_open(modules.list.items[module]))
        abort();
    address_spaces_map(&spaces, PID, (struct mapping){start, start + MODULE_SPAN, 0, module});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (modules.list.count == 0) {
        map_module_of(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), 0);
        map_module_of((const void *)getauxval(AT_BASE), MODULE_SPAN); /* NOLINT(*-int-to-ptr) */
        unwinder_init(&unwinder, &modules, &stacks);
    }

    struct cursor input = cursor_over(data, size);
    uint32_t unknown = cursor_u32(&input);
    struct registers registers = {.known = ~unknown & ((1U << unwinder.arch->register_count) - 1)};
    for (size_t i = 0; i < unwinder.arch->register_count; i++)
        registers.values[i] = cursor_u64(&input);
    registers.values[unwinder.arch->instruction_pointer] %= 2 * MODULE_SPAN;

    struct stack_copy stack = {input.at, cursor_left(&input), unknown >> 30 & 1, unknown >> 29 & 1};
    const struct walk *walk =
        unwind_snapshot(&unwinder, address_space_of(&spaces, PID), registers, unknown >> 31, stack);
    if (walk->depth > STACK_MAX_DEPTH || walk->end == STACK_END_UNKNOWN ||
        walk->end >= STACK_END_COUNT)
        abort();
    return 0;
}
