#include "base/endpoint.h"

#include <stdio.h>
#include <sys/un.h>

#include "base/address.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

int endpoint_from_path(struct slice path, const char *folder, struct endpoint *endpoint,
                       struct error *error)
{
    const size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    struct endpoint parsed = {.is_unix = true};

    if (path.length == 0)
        return error_set(error, EINVAL, "the socket has no path; write it like \"/run/app.sock\"");

    bool relative = folder && path.data[0] != '/';
    int length = snprintf(parsed.host, sizeof parsed.host, "%s%s%.*s", relative ? folder : "",
                          relative ? "/" : "", SLICE_PRINT(path));

    if ((size_t)length > longest)
        return error_set(error, ENAMETOOLONG,
                         "the socket path \"%s\" has %d bytes, and Linux allows %zu", parsed.host,
                         length, longest);
    *endpoint = parsed;
    return 0;
}

static bool read_host(struct slice *text, struct endpoint *endpoint)
{
    struct address address;

    if (slice_skip_fold(text, SLICE("["))) {
        bool closed = memchr(text->data, ']', text->length) != NULL;
        struct slice host = slice_cut(text, ']');

        return closed && address_parse(host, &address) &&
               slice_to_string(host, endpoint->host, sizeof endpoint->host) &&
               (text->length == 0 || slice_skip_fold(text, SLICE(":")));
    }
    struct slice host = slice_cut(text, ':');

    return host.length && slice_to_string(host, endpoint->host, sizeof endpoint->host) &&
           strspn(endpoint->host, HOST_CHARACTERS) == host.length &&
           (strspn(endpoint->host, "0123456789.") < host.length || address_parse(host, &address));
}

int endpoint_parse(struct slice text, const char *folder, uint16_t default_port,
                   struct endpoint *endpoint, struct error *error)
{
    struct slice rest = slice_trim(text);
    struct endpoint parsed = {0};
    uint64_t port = default_port;

    if (slice_skip_fold(&rest, SLICE("unix:")))
        return endpoint_from_path(rest, folder, endpoint, error);
    if (!read_host(&rest, &parsed) || (rest.length && !slice_to_number(rest, UINT16_MAX, &port)) ||
        port == 0)
        return error_set(error, EINVAL,
                         "\"%.*s\" is not a host and port; write it like \"127.0.0.1:8080\", "
                         "\"[::]:8080\" or \"unix:/run/app.sock\"",
                         SLICE_PRINT(text));
    parsed.port = (uint16_t)port;
    *endpoint = parsed;
    return 0;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->is_unix == b->is_unix && a->port == b->port && strcmp(a->host, b->host) == 0;
}

const char *endpoint_format(const struct endpoint *endpoint, char text[static ENDPOINT_TEXT_MAX])
{
    if (endpoint->is_unix)
        snprintf(text, ENDPOINT_TEXT_MAX, "unix:%s", endpoint->host);
    else if (strchr(endpoint->host, ':'))
        snprintf(text, ENDPOINT_TEXT_MAX, "[%s]:%u", endpoint->host, endpoint->port);
    else
        snprintf(text, ENDPOINT_TEXT_MAX, "%s:%u", endpoint->host, endpoint->port);
    return text;
}
