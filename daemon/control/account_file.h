/* Reads accounts from JSON Lines: {"account":"acme","plan":"pro","keys":["sha256:…"]}. */
#pragma once

#include "base/buffer.h"
#include "store/admin.h"

#define ACCOUNT_FILE_LINE_MAX_BYTES (8 << 20)

/* All zeros is an empty one. */
struct account_file {
    struct account_record *records; /* one for each line of JSON; a name may repeat */
    size_t *line_numbers;
    size_t record_count;
    size_t account_count; /* different names */
    size_t key_count;
    size_t bare_hash_count; /* of keys that look like a SHA-256 without its "sha256:" */

    /* What the records point into. */
    struct buffer names;
    struct buffer keys;
};

/* An error names its line and never quotes a key. Another thread may watch `*read_bytes` rise.
 * Free the file even after a failure. */
int account_file_parse(struct slice text, struct account_file *file, _Atomic size_t *read_bytes,
                       struct error *error);

void account_file_free(struct account_file *file);
