/* What a fuzz target defines. It shows a broken property by calling abort(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Optional set-up, run once. Returns 0. */
__attribute__((weak)) int LLVMFuzzerInitialize(int *count, char ***arguments);
