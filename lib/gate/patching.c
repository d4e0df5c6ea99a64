#include "gate/patching.h"

#include "gate/remote/resuming.h"

#include <unistd.h>

static bool read_bytes(int memory, uint64_t address, void *into, size_t size)
{
    return pread(memory, into, size, (off_t)address) == (ssize_t)size;
}

struct error *check_untouched(int memory, const struct blueprint *blueprint, uint64_t bias)
{
    ARRAY_FOR_EACH(stub, &blueprint->stubs) {
        const struct detour *detour = &stub->detour;
        const char *name = stub->function->name;
        size_t size = detour_patch_end(detour) - stub->function->address;
        AUTO_FREE unsigned char *code = must_alloc(size, 1);
        if (!read_bytes(memory, bias + stub->function->address, code, size))
            return error_from_errno("its %s cannot be read", name);
        if (memcmp(code, detour->code, size) != 0)
            return error_new("its %s is not as in %s: a debugger, a uprobe or another sampler has "
                             "changed it; end that first",
                             name, blueprint->binary->path);
    }
    return NULL;
}

/* Returns how many of its first bytes are somebody's breakpoint, or -1 if it is not there. */
static int find_patch(int memory, const struct patch *patch)
{
    unsigned char now[DETOUR_MAX_PATCH];
    if (!read_bytes(memory, patch->address, now, patch->size) ||
        memcmp(now + 1, patch->patched + 1, patch->size - 1) != 0)
        return -1;
    return now[0] == OPCODE_BREAKPOINT;
}

struct patch_count count_patches(int memory, const struct manifest *manifest)
{
    struct patch_count count = {0};
    for (size_t i = 0; i < manifest->count; i++) {
        int breakpoints = find_patch(memory, &manifest->patches[i]);
        count.made += breakpoints >= 0;
        count.bypassed += breakpoints > 0;
    }
    return count;
}

static struct error *check_nobody_is_inside(const struct held *held,
                                            const struct manifest *manifest)
{
    AUTO_FREE address_array places = {0};
    for (const struct patch *patch = manifest->patches; patch < manifest->patches + manifest->count;
         patch++) {
        if (patch->has_inside && places.count == 0)
            places = list_resuming_places(held);
        if (patch->has_inside &&
            resumes_within(&places, patch->address + 1, patch->address + patch->size))
            return for_now(error_new("one of its threads, or a signal's handler, stays inside the "
                                     "first instructions of the allocator"));
    }
    return NULL;
}

struct error *make_patches(const struct held *held, const struct manifest *manifest)
{
    TRY(check_nobody_is_inside(held, manifest));
    for (const struct patch *patch = manifest->patches; patch < manifest->patches + manifest->count;
         patch++)
        TRY(held_check(held) ?: held_write(held, patch->address, patch->patched, patch->size));
    return NULL;
}

struct error *take_back_patches(const struct held *held, const struct manifest *manifest)
{
    struct manifest made = {0};
    for (size_t i = 0; i < manifest->count; i++)
        if (find_patch(held->memory, &manifest->patches[i]) >= 0)
            made.patches[made.count++] = manifest->patches[i];
    TRY(check_nobody_is_inside(held, &made));
    for (const struct patch *patch = made.patches; patch < made.patches + made.count; patch++) {
        size_t kept = find_patch(held->memory, patch) > 0;
        TRY(held_check(held)
                ?: held_write(held, patch->address + kept, patch->original + kept,
                              patch->size - kept));
    }
    return NULL;
}
