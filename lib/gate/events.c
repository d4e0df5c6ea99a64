#include "gate/events.h"

/* By their DWARF numbers. */
enum {
    RAX = 0,
    R10 = 10,
    R11 = 11
};

#define IN(name, number)                        \
    {                                           \
        name, FROM_REGISTER, number, .bits = 64 \
    }
#define CALLER                                      \
    {                                               \
        OPERAND_CALLER, FROM_STACK_SLOT, .bits = 64 \
    }

static const struct {
    const char *function;
    enum role role;
    enum phase phase;
    size_t operand_count;
    struct probe_operand operands[3];
} traps[TRAP_COUNT] = {
    [TRAP_RELEASE] = {"free", ROLE_RELEASE, PHASE_ENTRY, 1, {IN(OPERAND_HANDLE, R10)}},
    [TRAP_RESIZE] =
        {"realloc", ROLE_RESIZE, PHASE_ENTRY, 2, {IN(OPERAND_HANDLE, R10), IN(OPERAND_SIZE, R11)}},
    [TRAP_ACQUIRE] = {"malloc", ROLE_ACQUIRE, PHASE_ENTRY, 1, {IN(OPERAND_SIZE, R11)}},
    [TRAP_ACQUIRED] = {"malloc", ROLE_ACQUIRE, PHASE_RETURN, 2, {IN(OPERAND_RESULT, R10), CALLER}},
    [TRAP_RESIZED] = {"realloc",
                      ROLE_RESIZE,
                      PHASE_RETURN,
                      3,
                      {IN(OPERAND_RESULT, RAX), IN(OPERAND_UNSAMPLED, R11), CALLER}},
};

void add_gate_events(const struct gates *gates, event_array *events)
{
    for (enum gate_trap trap = 0; trap < TRAP_COUNT; trap++) {
        struct probe_event *event = ARRAY_PUSH(
            events, (struct probe_event){.role = traps[trap].role, .phase = traps[trap].phase});
        meaning_event_name(HEAP_RESOURCE, event->role, event->phase, traps[trap].function,
                           event->name);
        struct probe_site site = {.offset = gate_traps[trap],
                                  .operand_count = traps[trap].operand_count};
        memcpy(site.operands, traps[trap].operands, sizeof traps[trap].operands);
        ARRAY_FOR_EACH(gate, &gates->list) {
            site.binary = &(*gate)->file;
            ARRAY_PUSH(&event->sites, site);
        }
    }
}
