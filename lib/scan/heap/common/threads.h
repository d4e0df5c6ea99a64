/* Where a thread's stack and thread-local storage are, found without symbols. A thread that the C
 * library made has both in one mapping, which the kernel may have merged with its neighbours:
 *
 *     | guard | dead | live frames | static TLS | control block |
 *     ^ stack.start  ^ live_start  ^ tls.start  ^ thread pointer
 *
 * On arm64 the last two change places. */
#pragma once

#include "process/image/image.h"

struct thread_areas {
    struct address_range stack;     /* without the TLS */
    uint64_t live_start;            /* below it, the stack holds only what returned calls left */
    struct address_range tls;       /* with the control block; may be empty */
    struct address_range variables; /* the same without it */
};

/* A stack whose bounds are not known, such as a coroutine's, gets no dead part. */
struct thread_areas find_thread_areas(const struct process_image *image,
                                      const struct image_thread *thread);
