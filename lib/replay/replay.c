#include "replay/replay.h"

const struct process *replay_find_process(const struct replay *replay, int32_t pid)
{
    uint32_t id = number_set_find(&replay->pids, (uint32_t)pid);
    return id == NO_ID || !replay->processes.items[id].name ? NULL : &replay->processes.items[id];
}

uint64_t replay_lost_releases(const struct replay *replay)
{
    if (!replay->trace.loss_is_attributed)
        return replay->trace.lost;
    uint64_t lost = 0;
    for (size_t i = 0; i < replay->bindings.count; i++) {
        const struct meaning *meaning = &replay->bindings.items[i].meaning;
        if (meaning->phase == PHASE_ENTRY && role_releases(meaning->role))
            lost = saturating_add(lost, replay->trace.events.items[i].lost);
    }
    return lost;
}

void replay_deinit(struct replay *replay)
{
    ARRAY_FOR_EACH(resource, &replay->resources) {
        pairing_deinit(&(*resource)->pairing);
        ledger_deinit(&(*resource)->ledger);
        free(*resource);
    }
    ARRAY_FREE(&replay->resources);
    observation_deinit(&replay->observation);
    string_set_deinit(&replay->names);
    ARRAY_FREE(&replay->processes);
    number_set_deinit(&replay->pids);
    history_deinit(&replay->marks);
    history_deinit(&replay->rss);
    ARRAY_FREE(&replay->bindings);
    string_set_deinit(&replay->functions);
    backtracer_deinit(&replay->backtracer);
    stacks_deinit(&replay->stacks);
    modules_deinit(&replay->modules);
    warnings_deinit(&replay->warnings);
    trace_facts_deinit(&replay->trace);
}
