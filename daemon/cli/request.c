#include "cli/request.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/key_hash.h"
#include "base/text.h"

enum { KEY_INPUT_MAX_BYTES = 16 << 10 };

int request_read_file(const char *path, size_t max_bytes, struct buffer *contents,
                      struct error *error)
{
    bool is_input = strcmp(path, "-") == 0;
    const char *name = is_input ? "standard input" : path;
    int descriptor = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    int result = descriptor < 0 ? -errno : buffer_read_file(contents, descriptor, max_bytes);
    bool in_mib = max_bytes >= 1 << 20;

    if (result == -EFBIG)
        return error_set(error, EFBIG, "%s holds more than the limit of %zu %s", name,
                         max_bytes >> (in_mib ? 20 : 10), in_mib ? "MiB" : "KiB");
    if (result == -EBADMSG)
        return error_set(error, EBADMSG, "%s is a damaged or cut-off gzip file", name);
    return result == 0 ? 0 : error_set(error, -result, "%s: %s", name, strerror(-result));
}

static void append_escaped(struct buffer *target, struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];

        if (byte < 0x80 && isalnum(byte))
            buffer_append(target, (struct slice){text.data + i, 1});
        else
            buffer_printf(target, "%%%02X", byte);
    }
}

void request_add_parameter(struct buffer *target, const char *name, struct slice value)
{
    bool has_query = target->length && memchr(target->data, '?', target->length);

    buffer_printf(target, "%c%s=", has_query ? '&' : '?', name);
    append_escaped(target, value);
}

/* A raw key never goes into a query, unless only the daemon can tell it from an id. */
static int add_key(struct request *request, struct slice key, struct error *error)
{
    CLEANUP(buffer_free) struct buffer input = {0};
    struct key_hash hash;
    char text[sizeof "sha256:" + KEY_HASH_HEX_MAX] = "sha256:";

    if (slice_equal(key, SLICE("-"))) {
        int result = request_read_file("-", KEY_INPUT_MAX_BYTES, &input, error);

        if (result != 0)
            return result;
        key = slice_trim(text_skip_bom(buffer_slice(&input)));
        if (key.length && memchr(key.data, '\n', key.length))
            return error_set(error, EINVAL, "standard input has several lines, not one key");
    }
    if (request->body.text.length && text_is_utf8(key)) {
        json_put_slice(&request->body, "key", key);
        return 0;
    }
    if (key_hash_may_be_id(key)) {
        request_add_parameter(&request->target, "key", key);
        return 0;
    }
    if (key_hash_parse(key, &hash, error) != 0)
        return -EINVAL;
    key_hash_format(&hash, text + strlen(text));
    request_add_parameter(&request->target, "key", slice_of(text));
    return 0;
}

static int add_argument(struct request *request, const char *name, const char *value,
                        struct error *error)
{
    if (!value)
        return 0;
    if (strcmp(name, "key") == 0)
        return add_key(request, slice_of(value), error);
    request_add_parameter(&request->target, name, slice_of(value));
    return 0;
}

int request_build(const struct invocation *invocation, struct request *request, struct error *error)
{
    const struct command *command = invocation->command;
    struct slice path = slice_of(command->path);
    size_t operand = command->operands[0] && strcmp(command->operands[0], "file") == 0;
    bool has_body = strcmp(command->method, "POST") == 0 && operand == 0;
    int result = 0;

    buffer_append(&request->target, slice_cut(&path, '{'));
    if (path.length) {
        struct slice name = slice_cut(&path, '}');
        struct slice value = slice_trim(slice_of(invocation->operands[operand++]));

        if (value.length == 0)
            return error_set(error, EINVAL, "the name of the %.*s is empty", SLICE_PRINT(name));
        append_escaped(&request->target, value);
        buffer_append(&request->target, path);
    }
    if (has_body)
        json_open_object(&request->body, NULL);
    for (; result == 0 && operand < OPERANDS_MAX && command->operands[operand]; operand++)
        result =
            add_argument(request, command->operands[operand], invocation->operands[operand], error);
    for (size_t id = 0; result == 0 && id < OPTION_SOCKET; id++)
        result = add_argument(request, command_options[id].name, invocation->options[id], error);
    if (has_body)
        json_close_object(&request->body);
    if (!buffer_string(&request->target) || request->body.text.failed)
        return error_no_memory(error);
    return result;
}

void request_free(struct request *request)
{
    buffer_free(&request->target);
    buffer_free(&request->body.text);
}
