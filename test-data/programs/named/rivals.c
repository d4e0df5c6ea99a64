/* Blocks that more than one holder points to. Each structure has a size of its own.
 *
 *     queue_head   a list of COUNT, which `cursor` points into the middle of, and a thread near its
 * start orders       a list of COUNT, whose addresses are left in the unwritten part of `buffers`
 *     left, right  a list of OWN each, and the same table of COUNT
 *     server       has 16 databases: the third has COUNT entries and OWN that expire
 *     app          a struct in the heap with COUNT sessions and OWN jobs
 *
 * It says "ready", and adds COUNT sessions for each line of input. */
#include "../vanishing.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    COUNT = 1000,
    OWN = 100
};

#define NODE(name, size)           \
    struct name {                  \
        struct name *next;         \
        long data[(size) / 8 - 1]; \
    }
#define PUSH(list, count)                                \
    for (int n = 0; n < (count); n++) {                  \
        __typeof__(list) node = calloc(1, sizeof *node); \
        node->next = (list);                             \
        (list) = node;                                   \
    }

NODE(item, 104);
NODE(order, 120);
NODE(note, 136);
NODE(entry, 152);
NODE(session, 168);
NODE(job, 184);

struct user {
    struct note *notes;
    void **table;
};

struct dict {
    struct entry **buckets, **old_buckets;
    size_t size;
};

struct database {
    struct dict *dict, *expires;
    int number;
};

/* The one that must lose is first, in the source and in memory. */
struct item *cursor, *queue_head;
void *buffers[COUNT / 4];
struct order *orders;
void *left, *right;
struct {
    struct database *db;
    int count;
} server;
struct app {
    struct session *sessions;
    struct job *first_job;
} * app;

static struct dict *make_dict(int count)
{
    struct dict *dict = calloc(1, sizeof *dict);
    dict->buckets = calloc(dict->size = 50, sizeof *dict->buckets);
    for (int i = 0; i < count; i++)
        PUSH(dict->buckets[i % 50], 1);
    return dict;
}

static void *make_user(void **table)
{
    struct user *user = calloc(1, sizeof *user);
    PUSH(user->notes, OWN);
    user->table = table;
    return user;
}

static void *build(void *unused)
{
    PUSH(queue_head, COUNT / 2);
    cursor = queue_head;
    PUSH(queue_head, COUNT / 2);
    for (int i = 0; i < COUNT; i++) {
        PUSH(orders, 1);
        void *volatile *buffer = calloc(1, 400);
        buffer[30] = orders;
        free(buffers[i % (COUNT / 4)]);
        buffers[i % (COUNT / 4)] = (void *)buffer;
    }
    void **table = calloc(COUNT, sizeof *table);
    for (int i = 0; i < COUNT; i++)
        table[i] = calloc(1, 200);
    left = make_user(table);
    right = make_user(table);
    server.db = calloc(server.count = 16, sizeof *server.db);
    for (int i = 0; i < server.count; i++)
        server.db[i] =
            (struct database){make_dict(i == 2 ? COUNT : 0), make_dict(i == 2 ? OWN : 0), i};
    app = calloc(1, sizeof *app);
    PUSH(app->sessions, COUNT);
    PUSH(app->first_job, OWN);
    return unused;
}

int main(void)
{
    run_and_vanish(build);
    struct item *volatile at_hand = queue_head;
    for (int i = 0; i < 10; i++)
        at_hand = at_hand->next;
    for (dprintf(STDOUT_FILENO, "ready\n"); getchar() != EOF; dprintf(STDOUT_FILENO, "ready\n"))
        PUSH(app->sessions, COUNT);
    return !at_hand;
}
