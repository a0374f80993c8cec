/* An HTTP header, as the protocols and the gate hand it to each other.
 *
 * Names that Sluice acts on are recognised once, when they are parsed, and then compared by id. */
#pragma once

#include "base/slice.h"

#define HEADER_NAMES(NAME)                                                                         \
    NAME(ACCESS_CONTROL_REQUEST_METHOD, "access-control-request-method")                           \
    NAME(AUTHORIZATION, "authorization")                                                           \
    NAME(CONNECTION, "connection")                                                                 \
    NAME(CONTENT_LENGTH, "content-length")                                                         \
    NAME(COOKIE, "cookie")                                                                         \
    NAME(DATE, "date")                                                                             \
    NAME(EXPECT, "expect")                                                                         \
    NAME(HOST, "host")                                                                             \
    NAME(HTTP2_SETTINGS, "http2-settings")                                                         \
    NAME(KEEP_ALIVE, "keep-alive")                                                                 \
    NAME(ORIGIN, "origin")                                                                         \
    NAME(PROXY_CONNECTION, "proxy-connection")                                                     \
    NAME(TE, "te")                                                                                 \
    NAME(TRANSFER_ENCODING, "transfer-encoding")                                                   \
    NAME(UPGRADE, "upgrade")                                                                       \
    NAME(X_FORWARDED_FOR, "x-forwarded-for")                                                       \
    NAME(X_FORWARDED_HOST, "x-forwarded-host")                                                     \
    NAME(X_FORWARDED_METHOD, "x-forwarded-method")                                                 \
    NAME(X_FORWARDED_PROTO, "x-forwarded-proto")                                                   \
    NAME(X_FORWARDED_URI, "x-forwarded-uri")                                                       \
    NAME(X_REQUEST_ID, "x-request-id")

enum header_id {
    HEADER_OTHER,
#define NAME(id, text) HEADER_##id,
    HEADER_NAMES(NAME)
#undef NAME
};

struct header {
    struct slice name;
    struct slice value; /* without the spaces around it */
    enum header_id id;
};

struct header_list {
    const struct header *items;
    size_t count;
};

/* For a header that we write ourselves, whose id no one asks for. */
#define HEADER(name_literal, value_slice)                                                          \
    ((struct header){.name = SLICE(name_literal), .value = (value_slice)})

enum header_id header_identify(struct slice name);

/* The first header with this id or name, or NULL. */
const struct header *header_find(struct header_list list, enum header_id id);
const struct header *header_find_named(struct header_list list, struct slice name);

/* Whether a comma-separated value holds `token`, in any case. */
bool header_value_lists(struct slice value, struct slice token);
