/* The ids that cross between parts. Each indexes an array like any number, but as an enum of its
 * own it makes the compiler warn where one kind is passed for, or compared with, another. */
#pragma once

#include <stdint.h>

typedef enum {
    NO_MODULE = UINT32_MAX
} module_id;
typedef enum {
    NO_FRAME = UINT32_MAX
} frame_id;
typedef enum {
    NO_STACK = UINT32_MAX,
    SITE_HIDDEN = UINT32_MAX - 1 /* of a block that is followed only to recognize its release */
} stack_id;
