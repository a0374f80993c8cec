/* An account file is read whole or refused by line, and a byte order mark and CRLF change nothing.
 */
#include <stdlib.h>

#include "control/account_file.h"
#include "fuzz/target.h"

static void require(bool property)
{
    if (!property)
        abort();
}

static int parse(struct slice text, struct account_file *file)
{
    _Atomic size_t read_bytes = 0;
    struct error error;
    int result = account_file_parse(text, file, &read_bytes, &error);

    require(read_bytes <= text.length);
    require(result == 0 || strncmp(error.text, "line ", 5) == 0);
    return result;
}

static void check_records(const struct account_file *file)
{
    size_t key_count = 0;

    for (size_t i = 0; i < file->record_count; i++) {
        const struct account_record *record = &file->records[i];

        require(record->name[0] && strlen(record->name) < ACCOUNT_NAME_SIZE);
        require(record->plan[0] && strlen(record->plan) < PLAN_NAME_SIZE);
        require(i == 0 || file->line_numbers[i] > file->line_numbers[i - 1]);
        key_count += record->key_count;
    }
    require(key_count == file->key_count);
    require(key_count * sizeof(struct key_hash) == file->keys.length);
    require(file->account_count <= file->record_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    CLEANUP(account_file_free) struct account_file file = {0};
    CLEANUP(account_file_free) struct account_file twin = {0};
    CLEANUP(buffer_free) struct buffer from_windows = {0};

    if (parse(text, &file) != 0)
        return 0;
    check_records(&file);

    buffer_append(&from_windows, SLICE("\xef\xbb\xbf\r\n"));
    while (text.length) {
        buffer_append(&from_windows, slice_cut(&text, '\n'));
        buffer_append(&from_windows, SLICE("\r\n"));
    }
    require(parse(buffer_slice(&from_windows), &twin) == 0);
    require(slice_equal(buffer_slice(&file.names), buffer_slice(&twin.names)));
    require(slice_equal(buffer_slice(&file.keys), buffer_slice(&twin.keys)));
    return 0;
}
