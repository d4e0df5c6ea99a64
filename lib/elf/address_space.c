#include "elf/address_space.h"

void address_spaces_deinit(struct address_spaces *all)
{
    ARRAY_FREE_EACH(space, &all->spaces, ARRAY_FREE(&space->mappings));
    number_set_deinit(&all->pids);
}

struct address_space *address_space_look_up(struct address_spaces *all, int32_t pid)
{
    all->latest = number_set_intern(&all->pids, (uint32_t)pid);
    return ARRAY_AT_GROWING(&all->spaces, all->latest);
}

void address_spaces_map(struct address_spaces *all, int32_t pid, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return;
    struct address_space *space = address_space_of(all, pid);
    size_t first = ARRAY_COUNT_UP_TO(&space->mappings, end, mapping.start);
    size_t beyond = ARRAY_COUNT_UP_TO(&space->mappings, start, mapping.end - 1);

    /* The overlapped mappings give way to what is left of the first, the new one, and what is
     * left of the last. */
    struct mapping pieces[3];
    size_t count = 0;
    if (first < beyond && space->mappings.items[first].start < mapping.start) {
        pieces[count] = space->mappings.items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < beyond && space->mappings.items[beyond - 1].end > mapping.end) {
        struct mapping tail = space->mappings.items[beyond - 1];
        tail.file_offset += mapping.end - tail.start;
        tail.start = mapping.end;
        pieces[count++] = tail;
    }
    ARRAY_SPLICE(&space->mappings, first, beyond - first, count);
    memcpy(space->mappings.items + first, pieces, count * sizeof *pieces);
    space->version = ++all->last_version;
}

void address_spaces_fork(struct address_spaces *all, int32_t parent, int32_t child)
{
    struct address_space *of_parent = address_space_of(all, parent);
    if (parent == child) {
        of_parent->threads += of_parent->threads > 0;
        return;
    }
    struct address_space copy = {.version = of_parent->version, .threads = 1};
    ARRAY_APPEND(&copy.mappings, of_parent->mappings.items, of_parent->mappings.count);
    struct address_space *of_child = address_space_of(all, child);
    ARRAY_FREE(&of_child->mappings);
    *of_child = copy;
}

void address_spaces_exec(struct address_spaces *all, int32_t pid)
{
    struct address_space *space = address_space_of(all, pid);
    ARRAY_FREE(&space->mappings);
    *space = (struct address_space){.threads = 1};
}

bool address_spaces_exit(struct address_spaces *all, int32_t pid, int32_t tid)
{
    uint32_t id = number_set_find(&all->pids, (uint32_t)pid);
    struct address_space *space = id == NO_ID ? NULL : &all->spaces.items[id];
    if (!space || space->threads == 0)
        return false;
    space->has_lost_leader |= tid == pid;
    /* The leader counts for as long as it lives, even if the birth of another went unrecorded. */
    if (space->threads > 1 || space->has_lost_leader)
        space->threads--;
    if (space->threads > 0)
        return false;
    ARRAY_FREE(&space->mappings);
    number_set_remove(&all->pids, id);
    ARRAY_REMOVE_UNORDERED(&all->spaces, id);
    return true;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(&space->mappings, start, address);
    return count > 0 && address < space->mappings.items[count - 1].end
               ? &space->mappings.items[count - 1]
               : NULL;
}
