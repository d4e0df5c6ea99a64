/* Leaks structs through wrappers, beside other types of the same size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct a_decoy {
    char bytes[88];
} decoy;

struct session {
    char name[80];
    struct session *next;
} *volatile sessions;

typedef struct {
    double cells[13];
} row;

struct never_allocated {
    char bytes[96];
} other;

row *volatile last_row;
void *volatile kept;

__attribute__((noinline)) void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static inline __attribute__((always_inline)) void open_session(void)
{
    struct session *session = xmalloc(sizeof *session); /* line: open_session */
    session->next = sessions;
    sessions = session;
}

__attribute__((noinline)) void add_row(void)
{
    last_row = calloc(1, sizeof(row));
}

__attribute__((noinline)) void copy_name(void)
{
    memset(other.bytes, 'x', sizeof other - 1);
    kept = strdup(other.bytes);
}

__attribute__((noinline)) void open_log(void)
{
    kept = fopen("/dev/null", "r");
}

int main(void)
{
    open_session(); /* line: main */
    add_row();
    copy_name();
    open_log();
    return decoy.bytes[0];
}
