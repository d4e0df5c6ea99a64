/* Vector code that is written once, in the compiler's own dialect, for both processors. */
#pragma once

#include "base/compiler.h"

#include <string.h>

/* An x86-64 may lack AVX2, so such code is built twice there. FOR_BEST_VECTORS defines `name`,
 * which runs the best build of `body`, a function that takes in all that it calls. */
#ifdef __x86_64__
#define VECTOR_SIZE 32
#define FOR_BEST_VECTORS(name, body, parameter)                               \
    __attribute__((target("avx2,bmi,bmi2,lzcnt")))                            \
    FLATTEN static void name##_by_avx2(parameter argument)                    \
    {                                                                         \
        body(argument);                                                       \
    }                                                                         \
    FLATTEN static void name(parameter argument)                              \
    {                                                                         \
        if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) \
            name##_by_avx2(argument);                                         \
        else                                                                  \
            body(argument);                                                   \
    }
#else
#define VECTOR_SIZE 16
#define FOR_BEST_VECTORS(name, body, parameter)  \
    FLATTEN static void name(parameter argument) \
    {                                            \
        body(argument);                          \
    }
#endif

#define VECTOR_WORDS (VECTOR_SIZE / 8)
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_SIZE)))

/* A comparison gives all ones in each lane where it holds. */
typedef VECTOR_OF(uint64_t) word_vector;
typedef VECTOR_OF(int64_t) signed_word_vector;
typedef VECTOR_OF(uint32_t) half_vector;
typedef VECTOR_OF(int32_t) signed_half_vector;
typedef VECTOR_OF(float) float_vector;
typedef VECTOR_OF(uint8_t) byte_vector;
typedef VECTOR_OF(int8_t) signed_byte_vector;

/* From any byte on. */
static ALWAYS_INLINE word_vector load_words(const uint64_t *words, size_t byte)
{
    word_vector vector;
    memcpy(&vector, (const char *)words + byte, sizeof vector);
    return vector;
}

/* 1, 2, 4... A mask of words is gathered by keeping these where a comparison holds. */
static ALWAYS_INLINE word_vector lane_bits(void)
{
    word_vector bits = {0};
    for (int i = 0; i < VECTOR_WORDS; i++)
        bits[i] = UINT64_C(1) << i;
    return bits;
}

static ALWAYS_INLINE uint64_t join_lanes(word_vector vector)
{
    uint64_t all = 0;
    for (int i = 0; i < VECTOR_WORDS; i++)
        all |= vector[i];
    return all;
}
