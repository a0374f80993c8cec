/* However a target is spelt, it is refused or takes the guarded route of its plain spelling.
 * The input is a target, and perhaps a host on a second line. */
#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "fuzz/target.h"
#include "policy/route.h"
#include "support/configuration.h"

static const struct policy *policy;

int LLVMFuzzerInitialize(UNUSED int *count, UNUSED char ***arguments)
{
    policy = configuration_of("'routes': [{'match': ['/open', '/a/*/open']},"
                              "{'match': '/a/b', 'auth': 'required'},"
                              "{'match': '/k/*', 'auth': 'required'},"
                              "{'match': '/q', 'query': {'a': '1', 'b': '2'}, 'auth': 'required'},"
                              "{'match': '/h/**', 'host': 'h.example', 'auth': 'required'},"
                              "{'match': '/a/**', 'auth': 'required'}]");
    return 0;
}

/* As a server that decodes first would read the path. Escapes whatever is not a letter or slash,
 * so the result has one spelling for each path. */
static void write_plain(struct slice path, struct buffer *plain)
{
    for (size_t i = 0; i < path.length; i++) {
        char byte = path.data[i];

        if (byte == '%') {
            assert(i + 2 < path.length);
            byte = (char)strtol((char[]){path.data[i + 1], path.data[i + 2], 0}, NULL, 16);
            i += 2;
        }
        assert(byte != '\\' && byte != '\0');
        if (byte == '/' && plain->length && plain->data[plain->length - 1] == '/')
            continue;
        if (byte == '/' || byte == '.' || isalnum((uint8_t)byte))
            buffer_printf(plain, "%c", ascii_lower(byte));
        else
            buffer_printf(plain, "%%%02x", (uint8_t)byte);
    }
    buffer_append(plain, SLICE("/"));
    assert(!strstr(buffer_string(plain), "/../") && !strstr(plain->data, "/./"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    struct slice host = {(const char *)data, size};
    struct slice target = slice_cut(&host, '\n');
    const struct route *route = NULL;
    const struct route *plain_route = NULL;

    host = slice_trim(host);
    if (route_find(policy->route_table, SLICE("GET"), host, target, &route) < 0)
        return 0;

    struct slice query = target;
    write_plain(slice_cut(&query, '?'), &plain);
    buffer_append(&plain, SLICE("?"));
    buffer_append(&plain, query);
    if (route_find(policy->route_table, SLICE("GET"), host, buffer_slice(&plain), &plain_route) ==
        0)
        assert(!plain_route || plain_route->auth == AUTH_NONE || plain_route == route);

    for (struct slice value; query_next(&query, SLICE("a"), &value);) {
        char *decoded = malloc(value.length + 1);
        struct slice result = query_decode(value, decoded);

        assert(result.length <= value.length);
        free(decoded);
    }
    return 0;
}
