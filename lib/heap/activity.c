#include "heap/activity.h"

void activity_add_pause(struct activity *activity, struct pause pause)
{
    size_t at = ACTIVITY_PAUSES - 1;
    for (; at > 0 && activity->pauses[at - 1].length < pause.length; at--)
        activity->pauses[at] = activity->pauses[at - 1];
    activity->pauses[at] = pause;
}

void activity_deinit(struct activity *activity)
{
    history_deinit(&activity->work);
}
