#include "gate/code/traits.h"

#include "base/allocators.h"
#include "base/text.h"
#include "gate/code/assembler.h"
#include "plan/allocator.h"
#include "plan/placement.h"

bool has_name(const struct gated_function *function, const char *const *patterns)
{
    const struct binary *binary = function->binary;
    size_t count = ARRAY_COUNT_UP_TO(&binary->functions, address, function->address);
    for (; count > 0 && binary->functions.items[count - 1].address == function->address; count--)
        if (matches_any(binary->functions.items[count - 1].name, patterns))
            return true;
    return false;
}

static bool leaves_function(const struct instruction *instruction)
{
    enum instruction_kind kind = instruction->kind;
    return kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH ||
           kind == INSTRUCTION_SLOT_JUMP;
}

/* Its own instructions, without those of the functions that it jumps to. */
static void explore_alone(struct flow *flow, const struct gated_function *function)
{
    flow_explore(flow, function->binary, function->address);
    ARRAY_KEEP_IF(node, &flow->nodes,
                  node->instruction.address >= function->address &&
                      !binary_has_entry_within(function->binary, function->address,
                                               node->instruction.address));
}

static bool leads_to_any(const struct gated_function *function, const char *const *patterns)
{
    CLEANUP(flow_deinit) struct flow flow;
    explore_alone(&flow, function);
    ARRAY_FOR_EACH(node, &flow.nodes) {
        const struct instruction *instruction = &node->instruction;
        bool stays =
            instruction->destination >= function->address &&
            !binary_has_entry_within(function->binary, function->address, instruction->destination);
        if (leaves_function(instruction) && !stays &&
            matches_any(binary_callee(function->binary, instruction), patterns))
            return true;
    }
    return false;
}

/* As every allocator's quick path does. The stack's canary does not count. */
static bool uses_thread_storage(const struct gated_function *function)
{
    static const unsigned char canary[] = {0x25, 0x28, 0, 0, 0};
    CLEANUP(flow_deinit) struct flow flow;
    explore_alone(&flow, function);
    ARRAY_FOR_EACH(node, &flow.nodes) {
        size_t size;
        const unsigned char *code =
            binary_bytes(flow.binary, node->instruction.address, PF_X, &size);
        size = node->instruction.next - node->instruction.address;
        if (code[0] == THREAD_SEGMENT_PREFIX && !memmem(code, size, canary, sizeof canary))
            return true;
    }
    return leads_to_any(function, (const char *[]){"__tls_get_addr", NULL});
}

bool enters_a_gate(const struct plan *plan, const struct gated_function *function)
{
    const struct binary *binary = function->binary;
    CLEANUP(flow_deinit) struct flow flow;
    flow_explore_whole(&flow, binary, function->address);
    ARRAY_FOR_EACH(node, &flow.nodes) {
        uint64_t destination = node->instruction.destination;
        if (!leaves_function(&node->instruction))
            continue;
        binary_resolve_slot(binary, destination, &destination);
        uint64_t onward = follow_thunk(binary, destination);
        ARRAY_FOR_EACH(other, &plan->gated)
            if (other->binary == binary && other->role != ROLE_RELEASE &&
                (other->address == destination || other->address == onward))
                return true;
    }
    return false;
}

bool is_allocators_own(const struct gated_function *function)
{
    static const char *const names[] = {"tc_new*", "mi_new*", NULL};
    static const char *const helpers[] = {"*handleOOM*", "*fallback_impl*", "mi_*try_new*", NULL};
    return (other_allocator_of_library(function->binary->path) &&
            !binary_is_libc(function->binary)) ||
           has_name(function, names) || leads_to_any(function, helpers);
}

bool allocates_through_gates(const struct plan *plan, const struct gated_function *function)
{
    static const char *const sources[] = {
        "malloc", "calloc", "aligned_alloc", "memalign", "posix_memalign", "_Zn[wa]m*", NULL};
    return !uses_thread_storage(function) &&
           (enters_a_gate(plan, function) || leads_to_any(function, sources));
}
