#include "replay/binding.h"

#include "heap/rewind.h"

static struct resource *find_or_add_resource(struct replay *replay, const char *name,
                                             bool has_ranges)
{
    ARRAY_FOR_EACH(known, &replay->resources)
        if (strcmp((*known)->kind.name, name) == 0)
            return *known;

    struct resource *resource = must_alloc(1, sizeof *resource);
    bool is_heap = strcmp(name, HEAP_RESOURCE) == 0;
    resource->kind = (struct resource_kind){string_set_keep(&replay->names, name, strlen(name)),
                                            is_heap, has_ranges, false};
    resource->ledger.filter = replay->options.filter;
    resource->ledger.observer = replay->options.observer;
    resource->ledger.page_size = replay->trace.page_size;
    if (replay->options.window_end == WINDOW_TO_PEAK)
        resource->ledger.rewind = rewind_create();
    resource->pairing = (struct pairing){.ledger = &resource->ledger, .may_recurse = !is_heap};
    if (is_heap) {
        replay->heap = resource;
        resource->ledger.sampling = replay->sampling;
    }
    return *ARRAY_PUSH(&replay->resources, resource);
}

static struct error *bind_resource(struct replay *replay, struct binding *binding)
{
    const struct meaning *meaning = &binding->meaning;
    bool has_ranges =
        meaning->role == ROLE_MAP || meaning->role == ROLE_UNMAP || meaning->role == ROLE_REMAP;
    binding->resource = find_or_add_resource(replay, meaning->resource, has_ranges);
    if (binding->resource->kind.has_ranges != has_ranges)
        return error_new("it mixes blocks and address ranges in one resource");
    binding->resource->kind.has_sizes |= meaning->fields[OPERAND_SIZE] != NO_FIELD;

    replay->has_other_release |=
        binding->resource == replay->heap && meaning->role == ROLE_RELEASE && !meaning->is_free;

    AUTO_FREE char *function =
        must_format("%s %s %s", meaning->resource, role_name(meaning->role), meaning->function);
    binding->function = (uint16_t)string_set_intern(&replay->functions, function, strlen(function));
    return NULL;
}

static struct error *bind(struct replay *replay, struct binding *binding,
                          const struct event_type *type, struct selection *selection)
{
    struct meaning *meaning = &binding->meaning;
    TRY(meaning_of_event(type->name, type->is_return, type->fields.items, type->fields.count,
                         meaning));
    if (meaning->role == ROLE_NONE)
        return NULL;
    if (type->is_sampled)
        return error_new("it was sampled (-F, or -c above 1), and calls cannot be paired unless "
                         "all are recorded; record with -c 1");

    bool is_site = binding->is_site =
        meaning->phase == PHASE_RETURN && role_acquires(meaning->role);
    bool is_release = role_only_releases(meaning->role);
    *selection =
        (struct selection){.stack = is_site || (is_release && replay->options.observer.notify),
                           .address = meaning->is_free};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (meaning->fields[operand] == NO_FIELD)
            continue;
        if (selection->count == RECORD_MAX_VALUES)
            return error_new("it has more fields than any call needs");
        if (operand == (is_site ? OPERAND_RESULT : OPERAND_HANDLE) && meaning->role < ROLE_MARK)
            binding->block_value = selection->count;
        binding->operands[selection->count] = (uint8_t)operand;
        selection->fields[selection->count++] = (uint8_t)meaning->fields[operand];
    }
    return meaning->role >= ROLE_MARK ? NULL : bind_resource(replay, binding);
}

struct error *bind_event(void *context, uint16_t event, const struct event_type *type,
                         struct selection *selection)
{
    struct replay *replay = context;
    replay->backtracer.unwinder.arch = replay->trace.arch;
    struct binding *binding = ARRAY_AT_GROWING(&replay->bindings, event);
    binding->block_value = RECORD_MAX_VALUES;
    TRY(error_wrap(bind(replay, binding, type, selection), "event %s:%s", type->group, type->name));
    binding->blank_event = (struct call_event){
        .role = binding->meaning.role,
        .phase = binding->meaning.phase,
        .function = binding->function,
        .source = event,
        .operands = {[OPERAND_SIZE] = 1, [OPERAND_ELEMENTS] = 1},
    };
    return NULL;
}
