#include "scan/objects/objects.h"

uint32_t objects_add_shape(struct objects *objects, struct object_shape shape)
{
    if (objects->shapes.count == 0)
        ARRAY_PUSH(&objects->shapes, (struct object_shape){0});
    if (objects->shapes.count > MOST_SHAPES) {
        ARRAY_FREE(&shape.members);
        return 0;
    }
    ARRAY_PUSH(&objects->shapes, shape);
    return (uint32_t)objects->shapes.count - 1;
}

const char *objects_keep(struct objects *objects, const char *text)
{
    return text ? string_set_keep(&objects->strings, text, strlen(text)) : NULL;
}

void objects_deinit(struct objects *objects)
{
    free(objects->notes);
    ARRAY_FREE_EACH(shape, &objects->shapes, ARRAY_FREE(&shape->members));
    ARRAY_FREE(&objects->unheld);
    ARRAY_FREE_EACH(place, &objects->places, ARRAY_FREE(&place->values));
    string_set_deinit(&objects->strings);
    *objects = (struct objects){0};
}
