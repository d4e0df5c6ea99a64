/* A heap that defeats any outline: 400,000 blocks of 600 sizes, most in one random tree, and the
 * rest in a chain that repeats no size for 500 links. It says "ready". */
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 400000,
    LINKS = 500
};

void **tree, **chain;

int main(void)
{
    void ***blocks = calloc(COUNT, sizeof *blocks);
    for (int i = 0; i < COUNT - LINKS; i++) {
        blocks[i] = calloc(1, 24 + 16 * (size_t)(random() % (i % 100 ? 30 : 600)));
        if (i > 0)
            blocks[(i - 1) / 2][i % 2] = blocks[i];
    }
    tree = blocks[0];
    for (int i = 0; i < LINKS; i++) {
        void **link = calloc(1, 24 + 32 * (size_t)(LINKS - i));
        *link = chain;
        chain = link;
    }
    free(blocks);
    puts("ready");
    fflush(stdout);
    getchar();
}
