/* Has data that an allocator's walk could misread, and loses nothing: an array that is shaped like
 * a cache of jemalloc 5.2, and huge tables whose last slots have the only pointers to some blocks.
 */
#include "books.h"

enum {
    NODES = 40,
    TABLES = 40,
    TABLE_WORDS = 8 << 20
};

struct node {
    char text[56];
    void *name;
};

struct entry {
    int id, selected;
    double weight;
    struct node *node;
};

static struct entry *volatile entries;
static void **volatile tables[TABLES];

int main(void)
{
    entries = calloc(NODES, sizeof *entries);
    for (int i = 0; i < NODES; i++) {
        entries[i] = (struct entry){i, i == NODES / 2, 1.0, calloc(1, sizeof(struct node))};
        entries[i].node->name = calloc(1, 100);
    }
    for (int i = 0; i < TABLES; i++) {
        tables[i] = malloc(TABLE_WORDS * sizeof(void *));
        tables[i][TABLE_WORDS - 1] = calloc(1, 200);
    }
    begin();
}
