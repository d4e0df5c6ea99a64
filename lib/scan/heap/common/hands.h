/* A thread may be stopped anywhere in malloc or free. What it is working on then shows in the
 * addresses that it has in hand: in its registers and its innermost frames. */
#pragma once

#include "scan/heap/layout.h"

/* How likely it is that the thread is using the address just now. */
enum grip {
    GRIP_IDLE,     /* the thread is in a system call that no allocator makes */
    GRIP_FRAME,    /* it is not, or may be waiting for a lock */
    GRIP_REGISTER, /* it is in none, and the word is in a register */
};

struct held_word {
    uint64_t value;
    uint32_t thread;
    enum grip grip;
};

typedef ARRAY(struct held_word) held_words; /* sorted */

held_words gather_words_in_hand(const struct process_image *image, uint64_t alignment);
/* The first that is from `low` to `high`; NULL if there is none. */
const struct held_word *first_in_hand(const held_words *words, uint64_t low, uint64_t high);
/* One that has an address in that range in hand, so firmly at least; else NO_THREAD. */
uint32_t thread_at(const held_words *words, struct address_range range, enum grip least);

/* Whether it is in no system call, or in one that takes or returns memory. */
bool may_be_taking_memory(const struct process_image *image, const struct image_thread *thread);
/* Or else waits for what may be a lock. */
bool may_be_in_allocator(const struct process_image *image, const struct image_thread *thread);
