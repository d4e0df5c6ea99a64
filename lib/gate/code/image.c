#include "gate/code/image.h"

/* A stub:
 *
 *     0               undo the lead-in; load %r10, %rax and %r11; jump into the runtime
 *     STUB_ONWARD - 8 for operator new, the address at which its stand-in goes onward
 *     STUB_ONWARD     redo the lead-in and the replaced instructions; jump back */
enum {
    STUB_ONWARD = 192,
    STUB_SIZE = 512
};

_Static_assert(sizeof(struct manifest) <= GATE_STUBS - GATE_MANIFEST, "it has one page");
_Static_assert(offsetof(struct manifest, data) == MANIFEST_DATA, "runtime.S reads it");
_Static_assert(8 * DETOUR_MAX_STEPS + 48 <= STUB_ONWARD, "room for undoing");
_Static_assert(15 * DETOUR_MAX_STEPS + 24 <= STUB_SIZE - STUB_ONWARD, "room for redoing");

size_t gate_file_size(const struct blueprint *blueprint)
{
    return align_up(GATE_STUBS + blueprint->stubs.count * STUB_SIZE, GATE_PAGE);
}

static uint64_t stub_address(struct gate_place place, size_t index)
{
    return place.start + GATE_STUBS + index * STUB_SIZE;
}

static enum reg argument(unsigned position)
{
    static const enum reg registers[] = {REG_DI, REG_SI, REG_DX, REG_CX, REG_8, REG_9};
    return registers[position - 1];
}

/* A product that overflows becomes a size that no call can satisfy. */
static void emit_size(struct assembler *code, const struct gated_function *function)
{
    if (!function->elements) {
        emit_copy(code, REG_10, argument(function->size));
        return;
    }
    emit_copy(code, REG_10, argument(function->elements));
    emit_copy(code, REG_AX, argument(function->size));
    emit_copy(code, REG_11, REG_DX);
    EMIT(code, 0x49, 0xf7, 0xe2); /* mul %r10 */
    EMIT(code, 0x4d, 0x19, 0xd2); /* sbb %r10, %r10 */
    EMIT(code, 0x49, 0x09, 0xc2); /* or %rax, %r10 */
    emit_copy(code, REG_DX, REG_11);
}

static void emit_operands(struct assembler *code, const struct stub_plan *stub)
{
    const struct gated_function *function = stub->function;
    if (function->size)
        emit_size(code, function);
    if (function->pointer)
        emit_copy(code, stub->entry == ENTRY_RELEASE ? REG_10 : REG_AX,
                  argument(function->pointer));
    if (function->throws)
        emit_constant(code, REG_AX, stub->entry == ENTRY_NEW_ALIGNED);
}

static void emit_stub(struct assembler *code, const struct stub_plan *stub, struct gate_place place)
{
    uint64_t onward = here(code) + STUB_ONWARD;
    emit_undoing(code, &stub->detour);
    emit_operands(code, stub);
    EMIT(code, 0x4c, 0x8d, 0x1d); /* lea ...(%rip), %r11 */
    emit_distance(code, onward, 0);
    emit_jump(code, place.start + gate_entries[stub->entry]);

    uint64_t stand_in = stub_address(place, stub->stand_in) + STUB_ONWARD;
    emit_padding(code, onward - sizeof stand_in);
    emit_bytes(code, &stand_in, sizeof stand_in);
    emit_redoing(code, &stub->detour, place.bias);
}

/* Returns whether the stub is within its reach. */
static bool make_patch(const struct detour *detour, uint64_t bias, uint64_t stub,
                       struct patch *patch)
{
    struct assembler code = {.origin = bias + detour_start(detour)};
    emit_patch(&code, detour, stub);
    *patch = (struct patch){code.origin, (uint32_t)code.bytes.count,
                            .has_inside = detour_has_inside(detour)};
    memcpy(patch->original, detour_code(detour, detour_start(detour)), patch->size);
    memcpy(patch->patched, code.bytes.items, patch->size);
    ARRAY_FREE(&code.bytes);
    return !code.is_out_of_reach;
}

struct error *build_gate_image(const struct blueprint *blueprint, struct gate_place place,
                               byte_array *image, struct manifest *manifest)
{
    struct assembler code = {.origin = place.start + GATE_RUNTIME};
    *manifest = (struct manifest){.data = place.data, .count = blueprint->stubs.count};
    memcpy(manifest->magic, MANIFEST_MAGIC, sizeof manifest->magic);
    for (size_t i = 0; i < manifest->count; i++)
        code.is_out_of_reach |= !make_patch(&blueprint->stubs.items[i].detour, place.bias,
                                            stub_address(place, i), &manifest->patches[i]);

    emit_bytes(&code, gate_runtime, gate_runtime_size);
    emit_padding(&code, place.start + GATE_MANIFEST);
    emit_bytes(&code, manifest, sizeof *manifest);
    for (size_t i = 0; i < manifest->count; i++) {
        emit_padding(&code, stub_address(place, i));
        emit_stub(&code, &blueprint->stubs.items[i], place);
    }
    emit_padding(&code, place.start + gate_file_size(blueprint));
    *image = code.bytes;
    return code.is_out_of_reach
               ? error_new("it has no free addresses within 2 GiB of %s", blueprint->binary->path)
               : NULL;
}
