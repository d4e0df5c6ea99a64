#include "plan/planner.h"

#include "base/io/file.h"
#include "plan/allocator.h"
#include "plan/entry_points.h"
#include "plan/hazards.h"
#include "plan/placement.h"
#include "plan/plan_function.h"

struct planner {
    struct plan *plan;
    struct target *whole;
    struct target *target; /* the program at hand: one of its members, or itself */
    const struct probe_request *request;
    bool all_have_headers; /* the allocators so far */
    unsigned allocators;   /* their number */
    ARRAY(struct probe_set *) sets;
    ARRAY(struct function_plan) functions;
};

/* Where to look for a set's functions. */
struct scope {
    const struct binary *only; /* NULL: wherever calls would go */
    const char *prefix;
    const struct allocator *allocator; /* whose functions these are, or NULL */
};

static struct probe_set *new_set(struct planner *planner)
{
    return *ARRAY_PUSH(&planner->sets, must_alloc(1, sizeof(struct probe_set)));
}

/* Beside one allocator, a call may reach a wrapper's function, or the C library's. */
static bool are_known(const definition_array *definitions, const struct allocator *allocator)
{
    ARRAY_FOR_EACH(definition, definitions)
        if (!allocator ||
            !(definition->binary == allocator->binary ? allocator->is_known
                                                      : binary_is_libc(definition->binary)))
            return false;
    return true;
}

/* Its choice is made in each process as that loads, and may lie in any file. To leave the function
 * out would hide blocks, or make false leaks of them. */
static struct error *refuse_indirect(const definition_array *definitions)
{
    ARRAY_FOR_EACH(definition, definitions)
        if (definition->indirect_name)
            return error_new("`%s` in %s is an IFUNC, which only chooses another function as the "
                             "program loads; name that one in a file for --probes, or its "
                             "allocator with --allocator",
                             definition->indirect_name, definition->binary->path);
    return NULL;
}

static struct error *locate_functions(struct planner *planner, const struct probe_set *set,
                                      struct scope scope)
{
    ARRAY_FOR_EACH(function, &set->functions) {
        struct function_plan *wanted =
            ARRAY_PUSH(&planner->functions,
                       (struct function_plan){.set = set,
                                              .function = function,
                                              .is_standard = set->is_built_in && !*scope.prefix});
        ARRAY_FOR_EACH(symbol, &function->symbols) {
            AUTO_FREE char *name = must_format("%s%s", scope.prefix, *symbol);
            (set->is_built_in ? target_find : target_search)(planner->target, scope.only, name,
                                                             &wanted->definitions);
        }
        TRY(refuse_indirect(&wanted->definitions));
        wanted->is_known = are_known(&wanted->definitions, scope.allocator);
        wanted->allocator = scope.allocator ? planner->allocators : 0;
        bool may_be_dropped = scope.allocator && !scope.allocator->provides_malloc;
        if (wanted->definitions.count == 0 && !function->is_optional && !may_be_dropped)
            return error_new("no function `%s%s` in %s%s; is it inlined, stripped, or in a library "
                             "that is not loaded yet?",
                             scope.prefix, function->name,
                             (scope.only ?: planner->target->binaries.items[0])->path,
                             scope.only ? "" : " or its libraries");
    }
    return NULL;
}

static void note_allocator(struct plan *plan, const struct allocator *allocator)
{
    AUTO_FREE char *note =
        must_format(": %s in %s%s%s", allocator->name, allocator->binary->path,
                    *allocator->prefix ? ", with the prefix " : "", allocator->prefix);
    ARRAY_FOR_EACH(known, &plan->notes.messages)
        if (span_ends_with(span_of(*known), note))
            return;
    warnings_add(&plan->notes, "%s%s", plan->notes.messages.count ? "also" : "allocator", note);
}

static struct error *locate_allocator(struct planner *planner, const struct probe_set *heap,
                                      const struct allocator *allocator)
{
    note_allocator(planner->plan, allocator);
    planner->allocators++;
    TRY(locate_functions(planner, heap,
                         (struct scope){allocator->provides_malloc ? NULL : allocator->binary,
                                        allocator->prefix, allocator}));

    for (const char *const *name = allocator->extra_sets; *name; name++) {
        struct probe_set *extra = new_set(planner);
        TRY(probe_set_load(extra, *name));
        /* Only jemalloc's own functions take the prefix; the others' have it in their names. */
        const char *prefix = strcmp(*name, "jemalloc") == 0 ? allocator->prefix : "";
        TRY(locate_functions(planner, extra, (struct scope){allocator->binary, prefix, allocator}));
    }
    return NULL;
}

static void warn_of_nameless(struct planner *planner, const allocator_array *allocators)
{
    ARRAY_FOR_EACH(binary, &planner->target->binaries) {
        const char *name = find_nameless_allocator(*binary, allocators);
        if (!name)
            continue;
        warnings_add(&planner->plan->warnings,
                     "%s holds a %s of its own that cannot be traced, because its functions have "
                     "no names; install its debug symbols, or run an unstripped build",
                     (*binary)->path, name);
        planner->plan->misses_allocator = true;
    }
}

static struct error *locate_heap(struct planner *planner, const struct probe_set *heap)
{
    CLEANUP(allocators_deinit) allocator_array allocators;
    TRY(find_allocators(planner->target, planner->request->allocator, &allocators));
    size_t first = planner->functions.count;
    ARRAY_FOR_EACH(allocator, &allocators)
        TRY(locate_allocator(planner, heap, allocator));
    ARRAY_FOR_EACH(allocator, &allocators)
        warn_of_unknown_entry_points(allocator, planner->functions.items + first,
                                     planner->functions.count - first, &planner->plan->warnings);
    const struct allocator *main = allocators.items;
    planner->all_have_headers &= allocators.count == 1 && main->has_headers;
    for (size_t i = first; i < planner->functions.count; i++)
        planner->functions.items[i].has_headers = planner->functions.items[i].is_known;
    if (!planner->request->allocator)
        warn_of_nameless(planner, &allocators);
    if (main && (!planner->plan->allocator || !main->has_headers))
        planner->plan->allocator = main->name;
    planner->plan->may_walk_heap |= main && main->is_known;
    planner->plan->traces_heap = true;
    return NULL;
}

/* glibc's own calls pass no wrapper, and a wrapper's end up in glibc, so only glibc is probed. */
static struct error *locate_descriptors(struct planner *planner, const struct probe_set *set)
{
    const struct binary *libc = NULL;
    const struct binary *threads = NULL;
    ARRAY_FOR_EACH(binary, &planner->target->binaries) {
        /* Before glibc 2.34, it has its own copies of the functions that can be cancelled. */
        if (binary_matches(*binary, "libpthread[.-]*"))
            threads = *binary;
        else if (!libc && binary_find_function(*binary, "__close_nocancel"))
            libc = *binary;
    }
    if (!libc)
        return error_new("--probes fd needs glibc 2.28 or later, and its symbols in a static "
                         "program: elsewhere descriptors are closed unseen, and would look leaked; "
                         "try --pair fopen:fclose or --pair open:close");
    size_t first = planner->functions.count;
    TRY(locate_functions(planner, set, (struct scope){libc, "", NULL}));
    for (size_t i = first; threads && i < planner->functions.count; i++) {
        struct function_plan *wanted = &planner->functions.items[i];
        ARRAY_FOR_EACH(symbol, &wanted->function->symbols)
            target_find(planner->target, threads, *symbol, &wanted->definitions);
    }
    return NULL;
}

/* A path may also name a library that the target has yet to load. */
static struct error *find_module(struct target *target, const char *pattern,
                                 const struct binary **found)
{
    ARRAY_FOR_EACH(binary, &target->binaries) {
        if (binary_matches(*binary, pattern)) {
            *found = *binary;
            return NULL;
        }
    }
    *found = strchr(pattern, '/') ? target_add(target, pattern, open_regular_file(pattern)) : NULL;
    return *found ? NULL : error_new("the target has no module `%s`", pattern);
}

static struct error *locate_set(struct planner *planner, const struct probe_set *set)
{
    if (set->is_built_in && strcmp(set->resource, HEAP_RESOURCE) == 0)
        return locate_heap(planner, set);
    if (set->is_built_in && strcmp(set->resource, DESCRIPTOR_RESOURCE) == 0)
        return locate_descriptors(planner, set);
    struct scope scope = {NULL, "", NULL};
    if (set->module)
        TRY(find_module(planner->target, set->module, &scope.only));
    return locate_functions(planner, set, scope);
}

static bool runs_same_program(const struct target *a, const struct target *b)
{
    return a->binaries.count == b->binaries.count &&
           memcmp(a->binaries.items, b->binaries.items,
                  a->binaries.count * ARRAY_ITEM_SIZE(&a->binaries)) == 0;
}

static bool is_first_of_its_program(const struct target *whole, const struct target *process)
{
    TARGET_FOR_EACH_PROCESS(other, whole)
        if (runs_same_program(other, process))
            return other == process;
    return false;
}

static void drop_functions_from(struct planner *planner, size_t first)
{
    while (planner->functions.count > first)
        free(planner->functions.items[--planner->functions.count].definitions.items);
}

/* One program is enough. A service's other programs may well lack the user's own functions, but
 * one that lacks a built-in set's goes untraced. */
static struct error *locate_in_each_program(struct planner *planner, const struct probe_set *set)
{
    struct error *first_error = NULL;
    bool was_found = false;
    TARGET_FOR_EACH_PROCESS(process, planner->whole) {
        if (!is_first_of_its_program(planner->whole, process))
            continue;
        planner->target = process;
        size_t first = planner->functions.count;
        struct error *error = locate_set(planner, set);
        was_found |= !error;
        if (error)
            drop_functions_from(planner, first);
        if (error && set->is_built_in) {
            warnings_add(&planner->plan->warnings, "process %d and its like are not traced: %s",
                         process->pid, error->message);
            planner->plan->misses_allocator |= strcmp(set->resource, HEAP_RESOURCE) == 0;
        }
        first_error = error_first(first_error, error);
    }
    if (!was_found)
        return first_error;
    error_free(first_error);
    return NULL;
}

static struct error *add_set(struct planner *planner,
                             struct error *(*load)(struct probe_set *, const char *),
                             const char *name)
{
    struct probe_set *set = new_set(planner);
    TRY(load(set, name));
    return locate_in_each_program(planner, set);
}

static struct error *locate_all(struct planner *planner)
{
    const struct probe_request *request = planner->request;
    if (request->sets.count == 0 && request->pairs.count == 0)
        TRY(add_set(planner, probe_set_load, HEAP_RESOURCE));
    ARRAY_FOR_EACH(name, &request->sets)
        TRY(add_set(planner, probe_set_load, *name));
    ARRAY_FOR_EACH(pair, &request->pairs)
        TRY(add_set(planner, probe_set_from_pair, *pair));
    if (!request->mark)
        return NULL;
    struct probe_set *mark = new_set(planner);
    probe_set_from_mark(mark, request->mark);
    return locate_in_each_program(planner, mark);
}

static bool does_the_same(const struct function_plan *a, const struct function_plan *b)
{
    return strcmp(a->set->resource, b->set->resource) == 0 &&
           a->function->role == b->function->role &&
           memcmp(a->function->arguments, b->function->arguments, sizeof a->function->arguments) ==
               0 &&
           memcmp(a->function->choices, b->function->choices, sizeof a->function->choices) == 0;
}

/* Whether one of the first `count` functions is probed at that place in the same way. */
static bool is_covered(const struct planner *planner, size_t count,
                       const struct function_plan *wanted, struct definition place)
{
    for (size_t i = 0; i < count; i++) {
        const struct function_plan *other = &planner->functions.items[i];
        if (is_defined_at(other, place.binary, place.address) && does_the_same(other, wanted))
            return true;
    }
    return false;
}

/* Calls that are only counted have no return to show that one is inside another. */
static bool jumps_to_another_unseen(const struct planner *planner,
                                    const struct function_plan *wanted, struct definition place)
{
    if (wanted->function->role != ROLE_UNSEEN)
        return false;
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore(&flow, place.binary, place.address);
    ARRAY_FOR_EACH(address, &flow.addresses.numbers)
        if (*address != place.address &&
            is_covered(planner, planner->functions.count, wanted,
                       (struct definition){place.binary, .address = *address}))
            return true;
    return false;
}

static bool leads_to_another(const struct planner *planner, const struct function_plan *wanted,
                             struct definition place)
{
    enum {
        MAX_THUNKS = 4
    };
    struct definition onward = place;
    for (int i = 0; i < MAX_THUNKS; i++) {
        onward.address = follow_thunk(place.binary, onward.address);
        if (onward.address != place.address &&
            is_covered(planner, planner->functions.count, wanted, onward))
            return true;
    }
    return false;
}

/* Many names share one address, or merely jump to another that is probed. */
static void drop_aliases(struct planner *planner)
{
    for (size_t index = 0; index < planner->functions.count; index++) {
        struct function_plan *wanted = &planner->functions.items[index];
        for (size_t i = wanted->definitions.count; i-- > 0;) {
            struct definition place = wanted->definitions.items[i];
            if (is_covered(planner, index, wanted, place) ||
                jumps_to_another_unseen(planner, wanted, place) ||
                leads_to_another(planner, wanted, place))
                ARRAY_SPLICE(&wanted->definitions, i, 1, 0);
        }
    }
}

static bool share_a_place(const struct function_plan *a, const struct function_plan *b)
{
    ARRAY_FOR_EACH(one, &a->definitions)
        ARRAY_FOR_EACH(other, &b->definitions)
            if (one->binary == other->binary && one->address == other->address)
                return true;
    return false;
}

static void warn_of_double_roles(const struct planner *planner)
{
    ARRAY_FOR_EACH(acquirer, &planner->functions) {
        if (acquirer->set->is_built_in || !role_acquires(acquirer->function->role))
            continue;
        ARRAY_FOR_EACH(releaser, &planner->functions)
            if (releaser->set == acquirer->set && releaser->function->role == ROLE_RELEASE &&
                share_a_place(acquirer, releaser))
                warnings_add(&planner->plan->warnings,
                             "%s, which acquires, and %s, which releases, are the same function; "
                             "unless it really does both, all that it returns will look leaked",
                             acquirer->function->name, releaser->function->name);
    }
}

static struct error *check_process(const struct planner *planner, const struct target *process)
{
    struct plan *plan = planner->plan;
    if (sampling_is_on(&plan->sampling))
        return check_for_gate_hazards(process);
    AUTO_FREE char *hazard = plan_has_return_probes(plan) ? any_return_probe_hazard(process) : NULL;
    return hazard ? refuse_or_warn(hazard, planner->request->risks_crash, &plan->warnings) : NULL;
}

/* Refuses only if no process is left. */
static struct error *check_safety(const struct planner *planner)
{
    struct target *whole = planner->whole;
    struct warnings *warnings = &planner->plan->warnings;
    struct error *refusal = NULL;
    TARGET_FOR_EACH_PROCESS(process, whole) {
        struct error *error = check_process(planner, process);
        if (error && process != whole)
            target_leave_out(process, error->message, warnings);
        refusal = error_first(refusal, error);
    }
    ARRAY_KEEP_IF(member, &whole->members, member->binaries.count > 0);
    if (whole->members.count == 0)
        return refusal;
    error_free(refusal);
    whole->pid = whole->members.items[0].pid;
    return NULL;
}

static struct error *make_plan(struct planner *planner)
{
    TRY(locate_all(planner));
    warn_of_double_roles(planner);
    drop_aliases(planner);
    ARRAY_FOR_EACH(wanted, &planner->functions) {
        if (wanted->allocator && sampling_is_on(&planner->plan->sampling)) {
            TRY(plan_gated_function(planner->plan, wanted));
            continue;
        }
        /* Allocators share their events, and so must read the same operands. */
        wanted->has_headers &= planner->all_have_headers;
        TRY(plan_function(planner->plan, planner->whole, wanted, planner->request->risks_crash));
        if (wanted->set->is_built_in && wanted->function->role == ROLE_CLOSE)
            plan_inline_closes(planner->plan, wanted);
    }
    return check_safety(planner);
}

struct error *plan_probes(struct plan *plan, struct target *target,
                          const struct probe_request *request)
{
    *plan = (struct plan){.risks_crash = request->risks_crash, .sampling = request->sampling};
    struct planner planner = {plan, target, .request = request, .all_have_headers = true};
    struct error *error = make_plan(&planner);

    ARRAY_FREE_EACH(wanted, &planner.functions, ARRAY_FREE(&wanted->definitions));
    ARRAY_FOR_EACH(set, &planner.sets) {
        probe_set_deinit(*set);
        free(*set);
    }
    ARRAY_FREE(&planner.sets);
    return error;
}

void plan_deinit(struct plan *plan)
{
    ARRAY_FREE_EACH(event, &plan->events, ARRAY_FREE(&event->sites));
    ARRAY_FREE(&plan->gated);
    warnings_deinit(&plan->notes);
    warnings_deinit(&plan->warnings);
}
