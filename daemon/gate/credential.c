#include "gate/credential.h"

#include "gate/header_name.h"
#include "policy/route.h"

struct search {
    enum credential found;
    struct key_hash *hash;
};

static void consider(struct search *search, struct slice key)
{
    if (key.length == 0) {
        search->found = MAX(search->found, CREDENTIAL_BLANK);
    } else if (search->found < CREDENTIAL_KEY) {
        search->found = CREDENTIAL_KEY;
        *search->hash = key_hash_of(key);
    } else if (search->found == CREDENTIAL_KEY) {
        struct key_hash other = key_hash_of(key);

        if (memcmp(&other, search->hash, sizeof other) != 0)
            search->found = CREDENTIAL_TWO_KEYS;
    }
}

static void search_authorization(struct search *search, struct slice value)
{
    if (slice_skip_fold(&value, SLICE("Bearer")) &&
        (value.length == 0 || value.data[0] == ' ' || value.data[0] == '\t'))
        consider(search, slice_trim(value));
}

static struct slice unquote(struct slice value)
{
    if (value.length >= 2 && value.data[0] == '"' && value.data[value.length - 1] == '"')
        return (struct slice){value.data + 1, value.length - 2};
    return value;
}

static void search_cookies(struct search *search, struct slice cookies, struct slice name)
{
    while (cookies.length) {
        struct slice value = slice_cut(&cookies, ';');

        if (!slice_equal(slice_trim(slice_cut(&value, '=')), name))
            continue;

        /* Signing out leaves an empty cookie behind, and its owner is a guest. */
        value = unquote(slice_trim(value));
        if (value.length)
            consider(search, value);
    }
}

static void search_query(struct search *search, struct slice target, struct slice name,
                         struct buffer *scratch)
{
    struct slice value;

    slice_cut(&target, '?');
    while (query_next(&target, name, &value)) {
        char *room = buffer_reserve(scratch, value.length);

        consider(search, room ? query_decode(value, room) : value);
    }
}

static void search_headers(struct search *search, struct header_list headers,
                           const struct key_source *source)
{
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = &headers.items[i];

        if (source->place == KEY_BEARER && header->id == HEADER_AUTHORIZATION)
            search_authorization(search, header->value);
        else if (source->place == KEY_COOKIE && header->id == HEADER_COOKIE)
            search_cookies(search, header->value, source->name);
        else if (source->place == KEY_HEADER && header_name_matches(header->name, source->name))
            consider(search, header->value);
    }
}

enum credential credential_find(const struct key_policy *keys, struct header_list headers,
                                struct slice target, struct buffer *scratch, struct key_hash *hash)
{
    struct search search = {CREDENTIAL_NONE, hash};

    for (size_t i = 0; i < keys->from_count; i++) {
        if (keys->from[i].place == KEY_QUERY)
            search_query(&search, target, keys->from[i].name, scratch);
        else
            search_headers(&search, headers, &keys->from[i]);
    }
    return search.found;
}
