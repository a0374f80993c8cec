/* Forwarded addresses and keys. The input is a target, then a header on each line. */
#include <stdlib.h>

#include "fuzz/target.h"
#include "gate/credential.h"
#include "gate/forwarded.h"

enum { HEADERS_MAX = 16 };

static const struct key_source sources[] = {
    {KEY_BEARER, {0}},
    {KEY_HEADER, SLICE_INIT("X-API-Key")},
    {KEY_QUERY, SLICE_INIT("key")},
    {KEY_COOKIE, SLICE_INIT("key")},
};

/* With a free place at each end, for a header that the checks add. */
struct sample {
    struct slice target;
    size_t count;
    struct header headers[HEADERS_MAX + 2];
};

static void require(bool holds)
{
    if (!holds)
        abort();
}

static struct header header_of(struct slice line)
{
    struct slice name = slice_cut(&line, ':');

    return (struct header){name, slice_trim(line), header_identify(name)};
}

static struct header_list as_sent(const struct sample *sample)
{
    return (struct header_list){sample->headers + 1, sample->count};
}

static struct header_list led_by(struct sample *sample, const char *line)
{
    sample->headers[0] = header_of(slice_of(line));
    return (struct header_list){sample->headers, sample->count + 1};
}

static struct header_list followed_by(struct sample *sample, const char *line)
{
    sample->headers[sample->count + 1] = header_of(slice_of(line));
    return (struct header_list){sample->headers + 1, sample->count + 1};
}

static struct address address_of(const char *text)
{
    struct address address;

    require(address_parse(slice_of(text), &address));
    return address;
}

static void require_client(struct header_list headers, const struct prefix_set *trusted,
                           const struct address *peer, struct address expected)
{
    struct address client = forwarded_client(trusted, peer, headers);

    require(address_equal(&client, &expected));
}

static void check_addresses(struct sample *sample)
{
    struct address peer = address_of("10.0.0.1");
    struct prefix proxies = prefix_of(&peer, ADDRESS_V4_OFFSET_BITS + 8);
    struct prefix_set trusted = {&proxies, 1};
    struct address client = forwarded_client(&trusted, &peer, as_sent(sample));

    /* Nothing that a client wrote outweighs what the proxy appended, even if that is junk. */
    require_client(followed_by(sample, "X-Forwarded-For: 198.51.100.7:80, 10.0.0.2"), &trusted,
                   &peer, address_of("198.51.100.7"));
    require_client(followed_by(sample, "X-Forwarded-For: unknown"), &trusted, &peer, peer);
    require(forwarded_securely(followed_by(sample, "X-Forwarded-Proto: https"), false));
    require(!forwarded_securely(followed_by(sample, "X-Forwarded-Proto: http"), true));
    if (prefix_set_contains(&trusted, &client))
        return;

    /* Once a client is found, neither an entry further left nor another proxy changes it. */
    require_client(led_by(sample, "X-Forwarded-For: 203.0.113.9"), &trusted, &peer, client);
    require_client(followed_by(sample, "X-Forwarded-For: 10.9.9.9"), &trusted, &peer, client);
}

static enum credential find(const struct key_source *from, size_t count, struct slice target,
                            struct header_list headers, struct key_hash *hash)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    struct key_policy keys = {.from = from, .from_count = count};

    return credential_find(&keys, headers, target, &scratch, hash);
}

static bool same_key(struct key_hash a, struct key_hash b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static void check_keys(struct sample *sample)
{
    struct key_hash all, one, added = key_hash_of(SLICE("added"));
    enum credential found = find(sources, COUNT_OF(sources), sample->target, as_sent(sample), &all);

    /* No place hides what another holds. */
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        enum credential here = find(&sources[i], 1, sample->target, as_sent(sample), &one);

        require(here <= found);
        require(here != CREDENTIAL_KEY || found == CREDENTIAL_TWO_KEYS || same_key(one, all));
    }

    /* One more key is the key, or a conflict, wherever it stands. */
    bool conflicts =
        found == CREDENTIAL_TWO_KEYS || (found == CREDENTIAL_KEY && !same_key(all, added));
    const struct header_list extended[] = {led_by(sample, "Authorization: Bearer added"),
                                           followed_by(sample, "Cookie: a=b; key=added")};
    for (size_t i = 0; i < COUNT_OF(extended); i++) {
        enum credential now = find(sources, COUNT_OF(sources), sample->target, extended[i], &one);

        require(now == (conflicts ? CREDENTIAL_TWO_KEYS : CREDENTIAL_KEY));
        require(conflicts || same_key(one, added));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, size};
    struct sample sample = {.target = slice_cut(&text, '\n')};

    while (text.length && sample.count < HEADERS_MAX)
        sample.headers[++sample.count] = header_of(slice_cut(&text, '\n'));
    check_addresses(&sample);
    check_keys(&sample);
    return 0;
}
