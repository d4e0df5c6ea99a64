#include "plan/plan_function.h"

#include "base/text.h"
#include "elf/elf_file.h"
#include "plan/hazards.h"
#include "plan/inline_closes.h"
#include "plan/placement.h"

#include <inttypes.h>
#include <stdio.h>

bool is_defined_at(const struct function_plan *function, const struct binary *binary,
                   uint64_t address)
{
    ARRAY_FOR_EACH(definition, &function->definitions)
        if (definition->binary == binary && definition->address == address)
            return true;
    return false;
}

/* One definition of the function, being planned. */
struct job {
    struct plan *plan;
    const struct target *target;
    bool risks_crash;
    const struct probe_set *set;
    const struct probe_function *function;
    const char *name; /* in its events' names */
    bool uses_exits;  /* rather than a return probe */
    bool has_headers; /* see struct function_plan */
    bool is_shared;   /* see struct probe_event */
    const struct binary *binary;
    uint64_t start;
    const struct flow *flow;  /* from its entry */
    const struct flow *whole; /* for exits: with what only exceptions and jump tables reach */
};

static struct probe_event *find_event(const struct plan *plan, const char *name)
{
    ARRAY_FOR_EACH(event, &plan->events)
        if (strcmp(event->name, name) == 0)
            return event;
    return NULL;
}

/* Events are opened in order, so a task born meanwhile has its frees traced before the rest. */
static struct probe_event *add_event(struct plan *plan, struct probe_event event)
{
    size_t at = plan->events.count;
    while (at > 0 && event_releases(&event) && !event_releases(&plan->events.items[at - 1]))
        at--;
    ARRAY_SPLICE(&plan->events, at, 0, 1);
    plan->events.items[at] = event;
    return &plan->events.items[at];
}

static struct probe_event *event_for(const struct job *job, enum phase phase)
{
    struct probe_event wanted = {.role = job->function->role,
                                 .phase = phase,
                                 .is_return_probe = phase == PHASE_RETURN && !job->uses_exits,
                                 .is_shared = job->is_shared};
    meaning_event_name(job->set->resource, wanted.role, phase, job->name, wanted.name);
    wanted.is_frequent = meaning_is_frequent(wanted.name);
    return find_event(job->plan, wanted.name) ?: add_event(job->plan, wanted);
}

/* An event's probes are all of one kind, and its calls must not nest. So a second malloc that may
 * call the first, or that is probed in another way, is "malloc_2". */
static char *choose_name(const struct job *job)
{
    for (unsigned number = 1;; number++) {
        char *name = number == 1 ? must_strdup(job->function->name)
                                 : must_format("%s_%u", job->function->name, number);
        char entry[EVENT_NAME_SIZE];
        meaning_event_name(job->set->resource, job->function->role, PHASE_ENTRY, name, entry);
        const struct probe_event *taken = find_event(job->plan, entry);
        if (!taken || (taken->is_shared && job->is_shared))
            return name;
        free(name);
    }
}

static void add_site(const struct job *job, enum phase phase, uint64_t address,
                     struct probe_site site)
{
    struct probe_event *event = event_for(job, phase);
    site.binary = job->binary;
    bool is_new = elf_address_to_offset(site.binary->elf, address, &site.offset);
    ARRAY_FOR_EACH(other, &event->sites)
        is_new &= other->binary != site.binary || other->offset != site.offset;
    if (is_new)
        ARRAY_PUSH(&event->sites, site);
}

static void add_operand(struct probe_site *site, const struct job *job, enum operand operand,
                        enum operand_source source, int64_t number)
{
    bool is_handle = operand == OPERAND_HANDLE || operand == OPERAND_RESULT;
    bool is_always_int = operand == OPERAND_LAST || operand == OPERAND_SELECTOR;
    /* Sizes and flags may be ints in the function, but a constant is always a whole word. */
    bool is_size = !is_handle && operand < OPERAND_RESULT && source != FROM_CONSTANT;
    bool is_int = is_always_int || (is_handle && job->set->has_int_handles) ||
                  (is_size && job->function->has_int_sizes);
    site->operands[site->operand_count++] =
        (struct probe_operand){operand,
                               source,
                               number,
                               is_int ? 32 : 64,
                               (is_handle && is_int) || operand == OPERAND_FAILURE,
                               0};
}

static void add_common_operands(struct probe_site *site, const struct job *job, enum phase phase)
{
    enum role role = job->function->role;
    if (job->set->failure != 0 && !role_is_for_descriptors(role) &&
        (phase == PHASE_RETURN || role == ROLE_RELEASE))
        add_operand(site, job, OPERAND_FAILURE, FROM_CONSTANT, job->set->failure);
    if (job->uses_exits)
        add_operand(site, job, OPERAND_STACK_POINTER, FROM_REGISTER, arch_host()->stack_pointer);
}

static struct entry_place find_entry(const struct job *job)
{
    const struct probe_function *function = job->function;
    struct entry_needs needs = {.needs_entry_depth = role_has_return(function->role)};
    for (enum operand operand = 0; operand < OPERAND_RESULT; operand++)
        needs.arguments |= 1U << function->arguments[operand];
    if (function->role == ROLE_RELEASE && job->set->failure == 0 && !job->set->has_int_handles)
        needs.skippable_null = function->arguments[OPERAND_HANDLE];
    return place_entry(job->binary, job->flow, job->start, needs);
}

static void add_entry(const struct job *job, const struct entry_place *place)
{
    struct probe_site site = {0};
    /* In the order of the arguments, as the classic recipe has them. */
    for (unsigned position = 1; position <= ARCH_MAX_ARGUMENTS; position++)
        for (enum operand operand = 0; operand < OPERAND_RESULT; operand++)
            if (job->function->arguments[operand] == position)
                add_operand(&site, job, operand, FROM_REGISTER,
                            flow_find_argument(&place->state, position));
    if (job->function->fixed_size)
        add_operand(&site, job, OPERAND_SIZE, FROM_CONSTANT, (int64_t)job->function->fixed_size);
    if (job->function->arguments[OPERAND_SELECTOR]) {
        add_operand(&site, job, OPERAND_CHOICE, FROM_CONSTANT, job->function->choices[0]);
        add_operand(&site, job, OPERAND_OTHER_CHOICE, FROM_CONSTANT, job->function->choices[1]);
    }
    unsigned handle = job->function->arguments[OPERAND_HANDLE];
    if (job->has_headers && handle > 0)
        site.operands[site.operand_count++] =
            (struct probe_operand){OPERAND_HEADER, FROM_MEMORY,
                                   flow_find_argument(&place->state, handle), 64, .offset = -8};
    add_common_operands(&site, job, PHASE_ENTRY);
    add_site(job, PHASE_ENTRY, place->address, site);
}

/* The register that still has the out-pointer at that instruction, or NO_REGISTER. */
static unsigned find_out_pointer(const struct job *job, uint64_t address)
{
    uint32_t id = number_set_find(&job->flow->addresses, address);
    return id == NO_ID ? NO_REGISTER
                       : flow_find_argument(&job->flow->nodes.items[id].state, job->function->out);
}

/* The kernel stores a pipe's ends, so they can only be read afterwards. They are -1 at an exit that
 * has lost the pointer, as one that reports a failure may. */
static void add_ends(struct probe_site *site, unsigned pointer)
{
    for (unsigned end = 0; end < 2; end++)
        site->operands[site->operand_count++] =
            pointer == NO_REGISTER
                ? (struct probe_operand){OPERAND_FIRST_END + end, FROM_CONSTANT, -1, 32, true, 0}
                : (struct probe_operand){
                      OPERAND_FIRST_END + end,     FROM_MEMORY, pointer, 32, true,
                      (int)(end * sizeof(int32_t))};
}

static void add_return(const struct job *job, uint64_t address)
{
    struct probe_site site = {0};
    add_operand(&site, job, OPERAND_RESULT, FROM_REGISTER, arch_host()->result);
    if (job->function->role == ROLE_PIPE)
        add_ends(&site, find_out_pointer(job, address));
    add_common_operands(&site, job, PHASE_RETURN);
    if (job->uses_exits && arch_link_register(arch_host()))
        add_operand(&site, job, OPERAND_CALLER, FROM_REGISTER, arch_host()->return_address);
    else if (job->uses_exits)
        add_operand(&site, job, OPERAND_CALLER, FROM_STACK_SLOT, 0);
    add_site(job, PHASE_RETURN, address, site);
}

/* By the return, the register that held the out-pointer is gone: catch the store itself. */
static void add_store(const struct job *job, const struct instruction *store)
{
    struct probe_site site = {0};
    add_operand(&site, job, OPERAND_RESULT, FROM_REGISTER, store->source);
    add_site(job, PHASE_OUT, store->address, site);
}

/* glibc's free starts again once it has made the thread's cache. An event of another name between
 * the two entries lets the pairing tell that from a second call. */
static void add_restarts(struct job job)
{
    AUTO_FREE char *name = must_format("%s_again", job.name);
    job.name = name;
    ARRAY_FOR_EACH(node, &job.flow->nodes)
        if (node->calls_again)
            add_entry(&job, &(struct entry_place){node->instruction.address, flow_entry_state()});
}

static void add_events(const struct job *job)
{
    struct entry_place entry = find_entry(job);
    add_entry(job, &entry);
    if (job->function->role == ROLE_RELEASE)
        add_restarts(*job);
    if (role_has_return(job->function->role) && !job->uses_exits)
        add_return(job, entry.address);
    ARRAY_FOR_EACH(node, &job->whole->nodes)
        if (job->uses_exits && is_exit(node))
            add_return(job, node->instruction.address);
    ARRAY_FOR_EACH(node, &job->flow->nodes)
        if (job->function->role == ROLE_STORE && is_store_through(node, job->function->out))
            add_store(job, &node->instruction);
}

static bool has_exit(const struct flow *flow)
{
    ARRAY_FOR_EACH(node, &flow->nodes)
        if (is_exit(node))
            return true;
    return false;
}

static bool shows_results(const struct job *job)
{
    if (job->function->role != ROLE_PIPE)
        return !job->uses_exits || has_exit(job->whole);
    ARRAY_FOR_EACH(node, &job->whole->nodes)
        if (is_exit(node) && find_out_pointer(job, node->instruction.address) != NO_REGISTER)
            return job->uses_exits;
    return false;
}

/* The one rule for every function. A return probe is cheaper, but probes on the `ret` instructions
 * leave the stack alone. So the known allocators' C functions get the first, and all else the
 * second wherever it sees every return. */
static struct error *choose_returns(struct job *job, const struct function_plan *wanted,
                                    const struct flow *flows)
{
    const struct probe_function *function = job->function;
    bool all_seen = true;
    bool throws = function->throws;
    for (size_t i = 0; i < wanted->definitions.count; i++) {
        all_seen &= flows[i].is_complete && has_exit(&flows[i]);
        throws = throws || code_throws(&flows[i]);
    }
    if (wanted->is_known && !throws)
        return NULL;
    /* The allocators' operator new leaves by other ways only to report that memory ran out. */
    job->uses_exits = all_seen || (job->set->is_built_in && function->throws);
    if (job->uses_exits || (wanted->is_standard && !throws))
        return NULL;

    const char *hazard = return_probe_hazard(job->target, function->name, throws);
    AUTO_FREE char *doubt = must_format(
        "not every return of %s can be found, %s %s", function->name, hazard ? "and" : "so",
        hazard
            ?: "it gets a return probe, which is unsafe if the program switches "
               "stacks during the call");
    return refuse_or_warn(doubt, !hazard || job->risks_crash, &job->plan->warnings);
}

/* A compiler may let callers in the same file skip a function and go straight to a copy of it. */
static void warn_of_clones(const struct job *job)
{
    const struct binary *binary = job->binary;
    size_t count = ARRAY_COUNT_UP_TO(&binary->functions, address, job->start);
    for (; count > 0 && binary->functions.items[count - 1].address == job->start; count--) {
        AUTO_FREE char *prefix = must_format("%s.", binary->functions.items[count - 1].name);
        ARRAY_FOR_EACH(other, &binary->functions) {
            if (starts_with(other->name, prefix) &&
                matches_any(other->name,
                            (const char *[]){"*.part.*", "*.constprop.*", "*.isra.*", NULL})) {
                warnings_add(&job->plan->warnings,
                             "the compiler made a copy of %s, %s, and calls that go straight there "
                             "are not traced",
                             job->function->name, other->name);
                return;
            }
        }
    }
}

/* Where its returns cannot be seen, a call can still be counted, so that the report says so. */
static void add_unseen(struct job job)
{
    struct probe_function unseen = {.name = job.function->name, .role = ROLE_UNSEEN};
    warnings_add(&job.plan->warnings,
                 "the returns of %s at 0x%" PRIx64
                 " in %s cannot be found; its calls are only counted",
                 unseen.name, job.start, job.binary->path);
    job.function = &unseen;
    job.uses_exits = false;
    add_events(&job);
}

static struct error *plan_definition(struct job job, struct definition definition,
                                     const struct flow *whole)
{
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore(&flow, definition.binary, definition.address);
    if (flow.nodes.count == 0 || flow.nodes.items[0].instruction.refuses_probes)
        return error_new(
            "%s in %s does not start with an instruction that can be decoded and probed",
            job.function->name, definition.binary->path);
    job.binary = definition.binary;
    job.start = definition.address;
    job.flow = &flow;
    job.whole = whole;
    if (!job.set->is_built_in)
        warn_of_clones(&job);
    if (!shows_results(&job))
        add_unseen(job);
    else
        add_events(&job);
    return NULL;
}

struct error *plan_function(struct plan *plan, const struct target *target,
                            const struct function_plan *wanted, bool risks_crash)
{
    const definition_array *definitions = &wanted->definitions;
    AUTO_FREE struct flow *flows = must_alloc(definitions->count, sizeof *flows);
    bool needs_exits = role_has_return(wanted->function->role);
    for (size_t i = 0; i < definitions->count && needs_exits; i++)
        flow_explore_whole(&flows[i], definitions->items[i].binary, definitions->items[i].address);

    struct job job = {.plan = plan,
                      .target = target,
                      .risks_crash = risks_crash,
                      .set = wanted->set,
                      .function = wanted->function,
                      .has_headers = wanted->has_headers};
    struct error *error = needs_exits ? choose_returns(&job, wanted, flows) : NULL;
    job.is_shared = wanted->is_known && job.uses_exits == wanted->function->throws;
    AUTO_FREE char *name = choose_name(&job);
    job.name = name;
    for (size_t i = 0; i < definitions->count; i++) {
        error = error ?: plan_definition(job, definitions->items[i], &flows[i]);
        flow_deinit(&flows[i]);
    }
    return error;
}

struct error *plan_gated_function(struct plan *plan, const struct function_plan *wanted)
{
    const struct probe_function *function = wanted->function;
    ARRAY_FOR_EACH(definition, &wanted->definitions) {
        if (!wanted->is_known)
            return error_new("%s has a %s that is not a known allocator's, so it cannot be sampled "
                             "safely; if it only wraps another, name that with --allocator",
                             definition->binary->path, function->name);
        CLEANUP(flow_deinit) struct flow flow;
        flow_explore(&flow, definition->binary, definition->address);
        struct job job = {.set = wanted->set,
                          .function = function,
                          .binary = definition->binary,
                          .start = definition->address,
                          .flow = &flow};
        /* The gate takes sizes only from arguments. */
        const enum role role = function->fixed_size ? ROLE_UNSEEN : function->role;
        struct gated_function gated = {.binary = job.binary,
                                       .address = job.start,
                                       .probed_at = find_entry(&job).address,
                                       .allocator = wanted->allocator,
                                       .role = role,
                                       .size = function->arguments[OPERAND_SIZE],
                                       .elements = function->arguments[OPERAND_ELEMENTS],
                                       .pointer =
                                           function->arguments[OPERAND_HANDLE] ?: function->out,
                                       .throws = function->throws};
        snprintf(gated.name, sizeof gated.name, "%s", function->name);
        ARRAY_PUSH(&plan->gated, gated);
    }
    return NULL;
}

void plan_inline_closes(struct plan *plan, const struct function_plan *closer)
{
    struct job job = {.plan = plan,
                      .set = closer->set,
                      .function = &(struct probe_function){.role = ROLE_RELEASE},
                      .name = "inline_close"};
    ARRAY_FOR_EACH(definition, &closer->definitions) {
        if (definition->binary == job.binary)
            continue;
        job.binary = definition->binary;
        AUTO_FREE inline_close_array closes = find_inline_closes(job.binary, &closer->definitions);
        ARRAY_FOR_EACH(found, &closes) {
            struct probe_site site = {.operands = {found->handle}, .operand_count = 1};
            add_common_operands(&site, &job, PHASE_ENTRY);
            if (found->has_handle)
                add_site(&job, PHASE_ENTRY, found->address, site);
            else
                warnings_add(&plan->warnings,
                             "the close at 0x%" PRIx64 " in %s cannot be traced; what it closes "
                             "looks open until its number is used again",
                             found->address, job.binary->path);
        }
    }
}
