#include "control/account_file.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/line.h"
#include "base/table.h"
#include "base/text.h"

#define EXAMPLE "{\"account\":\"acme\",\"plan\":\"pro\",\"keys\":[\"sha256:...\"]}"

enum field { FIELD_ACCOUNT, FIELD_PLAN, FIELD_KEYS, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT] = {"account", "plan", "keys"};

/* What is known of a record while the buffers that it will point into can still move. */
struct line {
    size_t number;
    size_t key_count;
};

static int find_fields(const cJSON *object, const cJSON *fields[static FIELD_COUNT],
                       struct error *error)
{
    if (!cJSON_IsObject(object))
        return error_set(error, EINVAL, "write one object a line, like " EXAMPLE);
    for (const cJSON *member = object->child; member; member = member->next) {
        struct slice name = slice_trim(slice_of(member->string));
        size_t field = 0;

        while (field < FIELD_COUNT && !slice_equal_fold(name, slice_of(field_names[field])))
            field++;
        if (field == FIELD_COUNT)
            return error_set(error, EINVAL, "unknown field \"%.20s\"; write a line like " EXAMPLE,
                             member->string);
        if (fields[field])
            return error_set(error, EINVAL, "\"%s\" is given twice", field_names[field]);
        fields[field] = member;
    }
    return 0;
}

static int read_name(const cJSON *value, enum field field, size_t size, struct account_file *file,
                     struct error *error)
{
    struct slice name = slice_trim(slice_of(cJSON_GetStringValue(value)));

    if (value && !cJSON_IsString(value))
        return error_set(error, EINVAL, "\"%s\" must be a string, in quotes", field_names[field]);
    if (name.length == 0)
        return error_set(error, EINVAL, "\"%s\" is missing; write a line like " EXAMPLE,
                         field_names[field]);
    if (name.length >= size)
        return error_set(error, EINVAL, "\"%s\" is longer than %zu bytes", field_names[field],
                         size - 1);
    buffer_append(&file->names, name);
    buffer_append(&file->names, SLICE("\0"));
    return 0;
}

static int read_keys(const cJSON *keys, struct account_file *file, struct error *error)
{
    size_t index = 0;

    if (!keys || cJSON_IsNull(keys))
        return 0;
    if (!cJSON_IsArray(keys))
        return error_set(error, EINVAL, "\"keys\" must be a list, like [\"sha256:...\"]");
    for (const cJSON *key = keys->child; key; key = key->next, index++) {
        struct slice text = slice_trim(slice_of(cJSON_GetStringValue(key)));
        struct key_hash hash;

        if (!cJSON_IsString(key))
            return error_set(error, EINVAL, "keys[%zu] must be a string, in quotes", index);
        file->bare_hash_count += key_hash_from_hex(text, &hash);
        if (key_hash_parse(text, &hash, error) != 0)
            return error_locate(error, -EINVAL, "keys[%zu]", index);
        buffer_append(&file->keys, (struct slice){(const char *)&hash, sizeof hash});
        file->key_count++;
    }
    return 0;
}

static const char *describe_fault(struct slice line)
{
    if (!text_is_utf8(line))
        return "not UTF-8 text";
    return line.data[line.length - 1] == ',' ? "it ends with a comma"
                                             : "not valid JSON, or a field is repeated";
}

static int read_line(struct slice text, struct account_file *file, struct error *error)
{
    CLEANUP(json_free) cJSON *object = NULL;
    const cJSON *fields[FIELD_COUNT] = {0};

    if (text.length > ACCOUNT_FILE_LINE_MAX_BYTES)
        return error_set(error, EFBIG, "longer than %d MiB; spread an account's keys over lines",
                         ACCOUNT_FILE_LINE_MAX_BYTES >> 20);
    if (text.data[0] == '[')
        return error_set(error, EINVAL,
                         "a JSON array; write one object a line, as jq -c '.[]' does");
    /* The parser's own words would count lines from this one, and may quote a key. */
    if (json_parse(text, &object, error) != 0)
        return error_set(error, EINVAL, "%s; write one whole object a line, like " EXAMPLE,
                         describe_fault(text));

    int result = find_fields(object, fields, error);
    if (result == 0)
        result = read_name(fields[FIELD_ACCOUNT], FIELD_ACCOUNT, ACCOUNT_NAME_SIZE, file, error);
    if (result == 0)
        result = read_name(fields[FIELD_PLAN], FIELD_PLAN, PLAN_NAME_SIZE, file, error);
    return result == 0 ? read_keys(fields[FIELD_KEYS], file, error) : result;
}

static int make_records(const struct buffer *lines, struct account_file *file, struct error *error)
{
    const struct line *line = (const void *)lines->data;
    const struct key_hash *keys = (const void *)file->keys.data;
    const char *name = file->names.data;
    size_t count = lines->length / sizeof *line;

    file->records = calloc(count + 1, sizeof *file->records);
    file->line_numbers = calloc(count + 1, sizeof *file->line_numbers);
    if (!file->records || !file->line_numbers || lines->failed || file->names.failed ||
        file->keys.failed)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const char *plan = name + strlen(name) + 1;

        file->records[i] = (struct account_record){name, plan, keys, line[i].key_count};
        file->line_numbers[i] = line[i].number;
        name = plan + strlen(plan) + 1;
        if (line[i].key_count)
            keys += line[i].key_count;
    }
    file->record_count = count;
    return 0;
}

/* `nodes[i]` stands for `records[i]`, and is in the table if that is the first of its name. */
static int note_name(struct account_file *file, struct table *seen, struct table_node *nodes,
                     size_t index, struct error *error)
{
    const struct account_record *record = &file->records[index];
    uint64_t hash = hash_bytes(record->name, strlen(record->name));

    for (struct table_node *node = table_find(seen, hash); node; node = table_find_next(node)) {
        const struct account_record *first = &file->records[node - nodes];

        if (strcmp(first->name, record->name) != 0)
            continue;
        if (slice_equal_fold(slice_of(first->plan), slice_of(record->plan)))
            return 0;
        return error_set(error, EINVAL,
                         "line %zu: \"%s\" is on \"%s\" here, and \"%s\" on line %zu",
                         file->line_numbers[index], record->name, record->plan, first->plan,
                         file->line_numbers[node - nodes]);
    }
    file->account_count++;
    return table_insert(seen, &nodes[index], hash) ? 0 : error_no_memory(error);
}

static int check_repeated_names(struct account_file *file, struct error *error)
{
    struct table seen = {0};
    struct table_node *nodes = calloc(file->record_count + 1, sizeof *nodes);
    int result = nodes ? 0 : error_no_memory(error);

    for (size_t i = 0; result == 0 && i < file->record_count; i++)
        result = note_name(file, &seen, nodes, i, error);
    table_free(&seen, NULL, NULL);
    free(nodes);
    return result;
}

int account_file_parse(struct slice text, struct account_file *file, _Atomic size_t *read_bytes,
                       struct error *error)
{
    CLEANUP(buffer_free) struct buffer lines = {0};
    struct slice rest = text;

    for (size_t number = 1; rest.length; number++) {
        /* Files that were joined have a byte order mark at the start of each. */
        struct slice content = slice_trim(text_skip_bom(line_cut(&rest)));
        size_t keys_before = file->key_count;

        if (content.length == 0 || content.data[0] == '#' || slice_skip_fold(&content, SLICE("//")))
            continue;

        int result = read_line(content, file, error);
        if (result != 0)
            return error_locate(error, result, "line %zu", number);

        const struct line line = {number, file->key_count - keys_before};
        buffer_append(&lines, (struct slice){(const char *)&line, sizeof line});
        *read_bytes = text.length - rest.length;
    }
    int result = make_records(&lines, file, error);
    return result == 0 ? check_repeated_names(file, error) : result;
}

void account_file_free(struct account_file *file)
{
    free(file->records);
    free(file->line_numbers);
    buffer_free(&file->names);
    buffer_free(&file->keys);
    *file = (struct account_file){0};
}
