/* One leak: `tokens` holds all that issue_token() allocates, about 200 KiB/s. `cache` is bounded at
 * 2,000 entries and holds no token, but the parts of its buffers that were never written still have
 * the addresses of some. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct token {
    struct token *next;
    char text[200];
} * tokens;
char *cache[2000];
__attribute__((noipa)) void issue_token(void)
{
    struct token *token = memset(malloc(sizeof *token), 't', sizeof *token);
    token->next = tokens, tokens = token;
}
__attribute__((noipa)) void audit(void)
{
    struct token *volatile *recent = malloc(512);
    recent[40] = tokens;
    free((void *)recent);
}
int main(void)
{
    for (unsigned i = 0;; i++, usleep(900)) {
        issue_token(), audit();
        char *entry = strcpy(malloc(512), "short answer");
        free(cache[i % 2000]), cache[i % 2000] = entry;
    }
}
