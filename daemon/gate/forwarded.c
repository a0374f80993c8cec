#include "gate/forwarded.h"

/* Removes the last entry of a list and returns it. `*more` says whether another precedes it. */
static struct slice take_last_entry(struct slice *list, bool *more)
{
    const char *comma = list->length ? memrchr(list->data, ',', list->length) : NULL;
    size_t before = comma ? (size_t)(comma - list->data) : 0;
    struct slice entry = slice_after(*list, comma ? before + 1 : 0);

    *more = comma != NULL;
    list->length = before;
    return slice_trim(entry);
}

static bool is_port(struct slice text)
{
    uint64_t port;

    return slice_to_number(text, UINT16_MAX, &port);
}

/* "192.0.2.7", "192.0.2.7:443", "2001:db8::1", "[2001:db8::1]" or "[2001:db8::1]:443". */
static bool parse_entry(struct slice entry, struct address *address)
{
    if (address_parse(entry, address))
        return true;

    bool bracketed = slice_skip_fold(&entry, SLICE("["));
    size_t length = entry.length;
    struct slice host = slice_cut(&entry, bracketed ? ']' : ':');

    if (host.length == length || !address_parse(host, address))
        return false;
    if (!bracketed)
        return is_port(entry);
    return entry.length == 0 || (slice_skip_fold(&entry, SLICE(":")) && is_port(entry));
}

struct address forwarded_client(const struct prefix_set *trusted, const struct address *peer,
                                struct header_list headers)
{
    struct address client = *peer;

    for (size_t i = headers.count; i-- > 0;) {
        struct slice list = headers.items[i].value;

        for (bool more = headers.items[i].id == HEADER_X_FORWARDED_FOR; more;) {
            if (!parse_entry(take_last_entry(&list, &more), &client))
                return *peer;
            if (!prefix_set_contains(trusted, &client))
                return client;
        }
    }
    return client;
}

bool forwarded_securely(struct header_list headers, bool otherwise)
{
    for (size_t i = headers.count; i-- > 0;) {
        struct slice list = headers.items[i].value;
        bool more;

        if (headers.items[i].id != HEADER_X_FORWARDED_PROTO)
            continue;

        struct slice scheme = take_last_entry(&list, &more);
        return slice_equal_fold(scheme, SLICE("https")) || slice_equal_fold(scheme, SLICE("wss")) ||
               (otherwise && !slice_equal_fold(scheme, SLICE("http")));
    }
    return otherwise;
}
