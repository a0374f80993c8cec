/* Reads the PROXY protocol header, version 1 or 2, that a load balancer sends first. */
#pragma once

#include "base/address.h"

#define PROXY_HEADER_MAX_BYTES 4096

struct proxy_header {
    size_t length;
    bool has_source; /* not for a health check, or a client that has no IP address */
    struct address source;
};

/* Zero, -EAGAIN if `bytes` is only the start of a header, or -EPROTO if it cannot be one. */
int proxy_header_parse(struct slice bytes, struct proxy_header *header);
