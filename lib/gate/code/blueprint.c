#include "gate/code/blueprint.h"

#include "gate/code/traits.h"

#include <inttypes.h>

static struct error *refuse(const struct gated_function *function, const char *reason)
{
    return error_new("%s at 0x%" PRIx64 " in %s cannot be sampled safely: %s; record without "
                     "--sample and --size",
                     function->name, function->address, function->binary->path, reason);
}

static enum gate_entry choose_entry(const struct plan *plan, const struct gated_function *function)
{
    static const enum gate_entry of_role[ROLE_COUNT] = {[ROLE_RELEASE] = ENTRY_RELEASE,
                                                        [ROLE_ACQUIRE] = ENTRY_ACQUIRE,
                                                        [ROLE_STORE] = ENTRY_STORE,
                                                        [ROLE_RESIZE] = ENTRY_RESIZE,
                                                        [ROLE_UNSEEN] = ENTRY_UNSEEN};
    if (function->throws)
        return has_name(function, (const char *[]){"*align*", NULL}) ? ENTRY_NEW_ALIGNED
                                                                     : ENTRY_NEW;
    return meaning_is_frequent(function->name) && !enters_a_gate(plan, function)
               ? ENTRY_ACQUIRE_ALONE
               : of_role[function->role];
}

static struct blueprint *blueprint_for(blueprint_array *blueprints, const struct binary *binary)
{
    ARRAY_FOR_EACH(blueprint, blueprints)
        if (blueprint->binary == binary)
            return blueprint;
    return ARRAY_PUSH(blueprints, (struct blueprint){.binary = binary});
}

static struct error *add_function(const struct plan *plan, const struct gated_function *function,
                                  blueprint_array *blueprints)
{
    if (function->throws && !is_allocators_own(function))
        return allocates_through_gates(plan, function)
                   ? NULL
                   : refuse(function, "it is not known where it gets its memory");
    struct blueprint *blueprint = blueprint_for(blueprints, function->binary);
    ARRAY_FOR_EACH(stub, &blueprint->stubs)
        if (stub->function->address == function->address)
            return refuse(function, "it has two roles");
    if (blueprint->stubs.count == GATE_MAX_FUNCTIONS)
        return refuse(function, "its file has too many such functions");
    struct stub_plan stub = {function, find_detour(function),
                             .entry = choose_entry(plan, function)};
    if (stub.detour.form != DETOUR_NONE)
        ARRAY_PUSH(&blueprint->stubs, stub);
    /* One that is only watched for gets its block from another of those. */
    return stub.detour.form != DETOUR_NONE || stub.entry == ENTRY_UNSEEN
               ? NULL
               : refuse(function, "its first instructions have no room for a jump");
}

static bool find_stub(const struct blueprint *blueprint, const char *name, unsigned allocator,
                      size_t *index)
{
    for (*index = 0; *index < blueprint->stubs.count; ++*index) {
        const struct gated_function *function = blueprint->stubs.items[*index].function;
        if (function->allocator == allocator && strcmp(function->name, name) == 0)
            return true;
    }
    return false;
}

static struct error *find_stand_in(const struct blueprint *blueprint, struct stub_plan *stub)
{
    static const char *const unlike_malloc[] = {"*size_returning*", "*hot_cold*", NULL};
    const struct gated_function *function = stub->function;
    if (has_name(function, unlike_malloc) ||
        binary_holds_text(function->binary, "allocation/deallocation mismatch"))
        return refuse(function, "this allocator tells its blocks from malloc's");
    bool is_found =
        stub->entry == ENTRY_NEW_ALIGNED
            ? find_stub(blueprint, "memalign", function->allocator, &stub->stand_in) ||
                  find_stub(blueprint, "aligned_alloc", function->allocator, &stub->stand_in)
            : find_stub(blueprint, "malloc", function->allocator, &stub->stand_in);
    return is_found ? NULL : refuse(function, "the linker left out the malloc that would serve it");
}

struct error *draw_blueprints(const struct plan *plan, blueprint_array *blueprints)
{
    *blueprints = (blueprint_array){0};
    ARRAY_FOR_EACH(function, &plan->gated)
        TRY(add_function(plan, function, blueprints));
    ARRAY_KEEP_IF(blueprint, blueprints, blueprint->stubs.count > 0);
    ARRAY_FOR_EACH(blueprint, blueprints)
        ARRAY_FOR_EACH(stub, &blueprint->stubs)
            if (stub->function->throws)
                TRY(find_stand_in(blueprint, stub));
    return NULL;
}

void blueprints_deinit(blueprint_array *blueprints)
{
    ARRAY_FREE_EACH(blueprint, blueprints, ARRAY_FREE(&blueprint->stubs));
}
