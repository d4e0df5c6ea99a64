/* The two wire types of Protocol Buffers that a profile needs. A message is a byte array, and each
 * function appends to one. */
#pragma once

#include "base/array.h"

/* Alone, this makes the content of a packed repeated field. */
void protobuf_varint(byte_array *message, uint64_t number);

/* Leaves out 0, which is every field's default. */
void protobuf_number(byte_array *message, unsigned field, uint64_t number);
void protobuf_bytes(byte_array *message, unsigned field, const void *bytes, size_t size);
/* Moves `inner`, a message or packed numbers, into the field and frees it. */
void protobuf_nest(byte_array *message, unsigned field, byte_array *inner);
