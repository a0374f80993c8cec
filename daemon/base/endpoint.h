/* A place to listen on or connect to: "host:port", "[v6]:port" or "unix:PATH". */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define ENDPOINT_TEXT_MAX 272

struct endpoint {
    bool is_unix;
    uint16_t port;
    char host[256]; /* a name, an address without brackets, or the socket's path */
};

/* A relative socket path starts at `folder`, or stays as it is if that is NULL.
 * The port is required unless `default_port` is above zero. */
int endpoint_parse(struct slice text, const char *folder, uint16_t default_port,
                   struct endpoint *endpoint, struct error *error);

int endpoint_from_path(struct slice path, const char *folder, struct endpoint *endpoint,
                       struct error *error);

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* Returns `text`. */
const char *endpoint_format(const struct endpoint *endpoint, char text[static ENDPOINT_TEXT_MAX]);
