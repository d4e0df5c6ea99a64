/* Stands in for libFuzzer: gives the target each file of a folder once. */
#include "fuzz.h"

#include "base/io/file.h"
#include "base/units.h"

#include <glob.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    glob_t files;
    AUTO_FREE char *pattern = must_format("%s/*", argv[argc - 1]);
    if (glob(pattern, 0, NULL, &files) != 0) {
        fprintf(stderr, "no files match %s\n", pattern);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_FREE char *data = NULL;
        size_t size;
        fprintf(stderr, "replaying %s\n", files.gl_pathv[i]);
        if (read_file(files.gl_pathv[i], MIB, &data, &size))
            abort();
        LLVMFuzzerTestOneInput((const uint8_t *)data, size);
    }
    globfree(&files);
    return EXIT_SUCCESS;
}
