#include "record/scan/images.h"

#include "base/io/file.h"
#include "gate/mapping.h"
#include "scan/result/scan.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TIME_TO_END (100 * MILLISECOND)
#define LONGEST_OVERRUN                                                      \
    (10 * SECOND) /* all processes pay for the probes until the last is held \
                   */

static void let_trace_end(void *context, nanoseconds time)
{
    struct closing_images *images = context;
    if (images->last_instant != 0)
        return;
    images->last_instant = time;
    eventfd_write(images->may_end, 1);
}

static void take(struct closing_images *images, struct image_request request)
{
    /* At the recorder's priority, making room for the copy would starve the target. */
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    struct closing_image taken = {.pid = request.pid, .is_at_exit = request.is_held};
    request.options = images->snapshot;
    request.wants_contents = images->wants_contents;
    taken.sampler = gates_own_memory(request.pid);
    taken.error = take_heap_image(request, &taken.image);
    /* The first is often the parent, and the last a sibling. */
    if (images->list.count > 0) {
        image_share_parts(&taken.image, &images->list.items[0].image);
        image_share_parts(&taken.image, &ARRAY_LAST(&images->list)->image);
    }
    ARRAY_PUSH(&images->list, taken);
}

static void take_at_exit(void *context)
{
    struct closing_images *images = context;
    take(images, (struct image_request){images->exit_watch.child->pid, .is_held = true});
}

static void *take_wanted(void *context)
{
    struct closing_images *images = context;
    usleep((useconds_t)(images->grace / 1000));
    exit_watch_end(&images->exit_watch);
    if (images->list.count > 0)
        ARRAY_KEEP_IF(pid, &images->wanted, *pid != images->list.items[0].pid);

    nanoseconds deadline = time_now() + LONGEST_OVERRUN;
    ARRAY_FOR_EACH(pid, &images->wanted) {
        bool is_last = pid == ARRAY_LAST(&images->wanted);
        if (time_now() < deadline)
            take(images, (struct image_request){*pid, .when_dated = is_last ? let_trace_end : NULL,
                                                .context = images});
        else
            ARRAY_PUSH(&images->list,
                       (struct closing_image){
                           *pid, .error = error_new("copying the other processes took over %s",
                                                    format_duration(LONGEST_OVERRUN).text)});
    }
    let_trace_end(images, time_now());
    return NULL;
}

struct error *closing_images_init(struct closing_images *images, struct snapshot_options snapshot,
                                  bool wants_contents)
{
    *images = (struct closing_images){.snapshot = snapshot,
                                      .wants_contents = wants_contents,
                                      .exit_watch = {take_at_exit, .context = images},
                                      .may_end = eventfd(0, EFD_CLOEXEC)};
    return images->may_end < 0 ? error_from_errno("cannot make an eventfd") : NULL;
}

void closing_images_begin(struct closing_images *images, const struct number_set *pids,
                          bool was_interrupted)
{
    ARRAY_FOR_EACH(pid, &pids->numbers)
        ARRAY_PUSH(&images->wanted, (int32_t)*pid);
    images->grace = was_interrupted && images->exit_watch.child ? TIME_TO_END : 0;
    images->has_thread = pthread_create(&images->thread, NULL, take_wanted, images) == 0;
    if (!images->has_thread)
        take_wanted(images);
}

void closing_images_wait(struct closing_images *images)
{
    if (images->has_thread)
        pthread_join(images->thread, NULL);
    images->has_thread = false;
    exit_watch_end(&images->exit_watch);
}

void closing_images_deinit(struct closing_images *images)
{
    ARRAY_FREE_EACH(taken, &images->list, (error_free(taken->error), image_deinit(&taken->image)));
    ARRAY_FREE(&images->wanted);
    close_pointee(&images->may_end);
}
