#include "store/redis/layout.h"

#include <assert.h>

/* Half of a SHA-256 is as unique as the whole, and Redis hashes each key several times. */
#define SUBJECT_ID_BYTES 16

static struct slice prefix_of_keys(const struct redis_settings *settings)
{
    return (struct slice){settings->prefix, settings->prefix_length};
}

static struct slice join(const struct redis_settings *settings, const char *head,
                         struct slice middle, const char *tail, struct key_name *name)
{
    const struct slice parts[] = {prefix_of_keys(settings), slice_of(head), middle, slice_of(tail)};
    size_t length = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert(length + parts[i].length < sizeof name->text);
        memcpy(name->text + length, parts[i].data, parts[i].length);
        length += parts[i].length;
    }
    name->text[length] = '\0';
    return (struct slice){name->text, length};
}

struct slice layout_name(const struct redis_settings *settings, const char *rest,
                         struct key_name *name)
{
    return join(settings, rest, SLICE(""), "", name);
}

struct slice layout_key(const struct redis_settings *settings, const struct key_hash *hash,
                        struct key_name *name)
{
    char hex[KEY_HASH_HEX_MAX];

    return join(settings, LAYOUT_KEYS, slice_of(key_hash_format(hash, hex)), "", name);
}

struct slice layout_ids(const struct redis_settings *settings, const struct key_hash *hash,
                        struct key_name *name)
{
    char hex[KEY_HASH_HEX_MAX];
    struct slice digits = {key_hash_format(hash, hex), (size_t)2 * LAYOUT_ID_GROUP_BYTES};

    return join(settings, "ids:", digits, "", name);
}

struct slice layout_account(const struct redis_settings *settings, struct slice account,
                            struct key_name *name)
{
    return join(settings, LAYOUT_ACCOUNTS "{", account, "}", name);
}

struct slice layout_account_keys(const struct redis_settings *settings, struct slice account,
                                 struct key_name *name)
{
    return join(settings, "keys:{", account, "}", name);
}

static bool skip_head(const struct redis_settings *settings, const char *rest, struct slice *text)
{
    struct key_name name;
    struct slice head = layout_name(settings, rest, &name);

    if (text->length <= head.length || memcmp(text->data, head.data, head.length) != 0)
        return false;
    *text = slice_after(*text, head.length);
    return true;
}

bool layout_read_key(const struct redis_settings *settings, struct slice name,
                     struct key_hash *hash)
{
    return skip_head(settings, LAYOUT_KEYS, &name) && key_hash_from_hex(name, hash);
}

bool layout_read_account(const struct redis_settings *settings, struct slice name,
                         char account[static ACCOUNT_NAME_SIZE])
{
    return skip_head(settings, LAYOUT_ACCOUNTS "{", &name) && name.data[--name.length] == '}' &&
           slice_to_string(name, account, ACCOUNT_NAME_SIZE);
}

void layout_append_pattern(const struct redis_settings *settings, const char *rest,
                           struct buffer *pattern)
{
    for (const char *letter = settings->prefix; *letter; letter++)
        buffer_printf(pattern, "\\%c", *letter);
    buffer_printf(pattern, "%s*", rest);
}

static char *put(char *end, struct slice text)
{
    return text.length ? mempcpy(end, text.data, text.length) : end;
}

static char *put_hex(char *end, struct slice bytes)
{
    for (size_t i = 0; i < MIN(bytes.length, SUBJECT_ID_BYTES); i++) {
        *end++ = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
        *end++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
    return end;
}

/* The braces hold the subject, so its counters share a slot. In a Cluster a key's counters go with
 * its account's, so that a plan which limits both is still decided in one step. */
void layout_append_counter(const struct redis_settings *settings, const struct counter_name *name,
                           enum limit_kind kind, struct buffer *key)
{
    static const char kinds[] = {[LIMIT_BUCKET] = 'b', [LIMIT_FIXED] = 'f', [LIMIT_ROLLING] = 'r'};
    static const char subjects[] = {[SUBJECT_ADDRESS] = 'i',
                                    [SUBJECT_KEY] = 'k',
                                    [SUBJECT_ACCOUNT] = 'a',
                                    [SUBJECT_HEADER] = 'h',
                                    [SUBJECT_ALL] = 'g'};
    const struct subject *subject = &name->subject;
    char *end = buffer_reserve(key, settings->prefix_length + name->limit.length +
                                        2 * subject->id.length + subject->account.length + 16);

    if (!end)
        return;
    end = put(end, prefix_of_keys(settings));
    end =
        put(end, (struct slice){(char[]){'c', ':', kinds[kind], subjects[subject->kind], ':'}, 5});
    for (size_t i = 0; i < name->limit.length; i++)
        *end++ = ascii_lower(name->limit.data[i]);
    end = put(end, SLICE(":{"));
    if (subject->kind == SUBJECT_ALL)
        end = put(end, SLICE("all}"));
    else if (subject->kind == SUBJECT_ACCOUNT)
        end = put(put(end, subject->id), SLICE("}"));
    else if (subject->kind == SUBJECT_KEY && subject->account.length &&
             settings->mode == REDIS_CLUSTER)
        end = put_hex(put(put(end, subject->account), SLICE("}")), subject->id);
    else
        end = put(put_hex(end, subject->id), SLICE("}"));
    key->length = (size_t)(end - key->data);
}
