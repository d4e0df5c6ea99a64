/* 500 MiB were lost before the attach, in 8,000 blocks of 65,536 B that hold the text
 * "plugin-config". Every four seconds load_plugin() loses 16 more. A scan finds them all. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
__attribute__((noipa)) static void load_plugin(void)
{
    for (int k = 0; k < 16; k++) {
        char *volatile block = malloc(65536);
        for (int at = 0; at < 65536; at += 16)
            memcpy(block + at, "plugin-config:  ", 16);
    }
}
int main(void)
{
    for (int i = 0; i < 500; i++)
        load_plugin();
    /* By the clock, so that five seconds hold a leak however busy the machine is. */
    for (time_t last = time(NULL);; usleep(5000)) {
        void *volatile scratch = malloc(300);
        free(scratch);
        if (time(NULL) - last >= 4) {
            last = time(NULL);
            load_plugin();
        }
    }
}
