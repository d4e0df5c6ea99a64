/* A gate as it lies in the target, for runtime.S and for the C that builds and reads one. Its file
 * is a memfd, mapped near the allocator:
 *
 *     0       settings    shared and writable: we steer it, and read its counts, through the file
 *     4 KiB   runtime     runtime.S, with the `nop`s that carry the uprobes
 *     8 KiB   manifest    where its data is, and what was patched: all that cleaning up needs
 *     12 KiB  stubs       one for each function
 *
 * Its data is anonymous memory:
 *
 *     slots     one for each thread, found by its thread pointer; a forked child's are all free
 *     filter    for each place of the table, how many of its blocks belong there
 *     table     the sampled blocks that are live, each within a window from its place */
#pragma once

#define GATE_PAGE 4096
#define GATE_RUNTIME (1 * GATE_PAGE)
#define GATE_MANIFEST (2 * GATE_PAGE)
#define GATE_STUBS (3 * GATE_PAGE)

/* What is written while the target runs has a cache line to itself. */
#define SETTING_MASK 0  /* the places of the table that are in use, less 1 */
#define SETTING_SCALE 8 /* the mean interval times ln 2, with SCALE_BITS of fraction */
#define SETTING_SMALLEST 16
#define SETTING_SPAN 24     /* the largest size that may be sampled, less the smallest */
#define SETTING_SEED 64     /* each new thread of any process takes the next */
#define SETTING_DROPPED 128 /* not 0 once a slot or a place in the table was lacking */
#define SETTING_UNSEEN 136  /* not 0 once a function was called whose block cannot be traced */
#define SETTING_OWNER 256   /* whose probe groups the last recording had */
#define SCALE_BITS 24

#define MANIFEST_DATA 0

#define SLOT_OWNER 0
#define SLOT_COUNTDOWN 8 /* the bytes that may still be allocated before the next sample */
#define SLOT_CALL 16     /* the frame of the call that the thread is inside, or 0 */
#define SLOT_RANDOM 24
#define SLOT_SHIFT 6
#define SLOT_BITS 14

#define TABLE_BITS 20
#define WINDOW 64 /* of slots too */

#define DATA_FILTER ((1 << (SLOT_BITS + SLOT_SHIFT)) + (WINDOW << SLOT_SHIFT))
#define DATA_TABLE (DATA_FILTER + (1 << TABLE_BITS))
#define DATA_SIZE (DATA_TABLE + (8 << TABLE_BITS) + GATE_PAGE)
