#include "report/protobuf.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_COUNTED = 2
};

void protobuf_varint(byte_array *message, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        ARRAY_PUSH(message, (unsigned char)(number | 0x80));
    ARRAY_PUSH(message, (unsigned char)number);
}

void protobuf_number(byte_array *message, unsigned field, uint64_t number)
{
    if (number == 0)
        return;
    protobuf_varint(message, field << 3 | WIRE_VARINT);
    protobuf_varint(message, number);
}

void protobuf_bytes(byte_array *message, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(message, field << 3 | WIRE_COUNTED);
    protobuf_varint(message, size);
    ARRAY_APPEND(message, bytes, size);
}

void protobuf_nest(byte_array *message, unsigned field, byte_array *inner)
{
    protobuf_bytes(message, field, inner->items, inner->count);
    ARRAY_FREE(inner);
}
