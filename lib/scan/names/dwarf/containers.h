/* libstdc++ hides what its containers hold: their pointers have the type of a node's links, and the
 * element follows those as raw bytes. These give a node the shape that it really has. */
#pragma once

#include "scan/names/dwarf/shapes.h"

/* If this is the core of a map, a set or a list, or is a node of one: the shape of its nodes. */
struct shape *container_node(struct shape *record);

/* What a pointer to `declared` really leads to, in a container that has such nodes. */
struct shape *container_pointee(struct shape *node, struct shape *declared);

/* The block that std::make_shared makes for an object. */
struct shape *shared_block(struct shape *object);
