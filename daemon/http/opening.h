/* The start of a connection: a PROXY header, the TLS handshake, and the choice of protocol. */
#pragma once

#include "http/connection.h"

/* Hands the connection to a protocol in time, or closes it. The options outlive it. */
void opening_start(struct connection *connection, const struct http_entrance_options *entrance);
