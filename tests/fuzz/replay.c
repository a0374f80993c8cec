/* Runs a fuzz target once on each file named, so that the seeds are tests in any build. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "fuzz/target.h"

static void replay(const char *path)
{
    FILE *file = fopen(path, "r");
    struct stat status;

    if (!file || fstat(fileno(file), &status) < 0)
        err(EXIT_FAILURE, "%s", path);

    /* A block of the exact size lets the sanitizer see a read past the end. */
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size);

    if (!data || fread(data, 1, size, file) != size)
        err(EXIT_FAILURE, "%s", path);
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int count, char **arguments)
{
    if (count < 2)
        errx(EXIT_FAILURE, "no seeds: put some in tests/fuzz/corpus/");
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&count, &arguments);
    for (int i = 1; i < count; i++) {
        fprintf(stderr, "replaying %s\n", arguments[i]);
        replay(arguments[i]);
    }
    fprintf(stderr, "[  PASSED  ] %d seed(s).\n", count - 1);
    return 0;
}
