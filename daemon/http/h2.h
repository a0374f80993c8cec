/* HTTP/2 towards a client, through nghttp2. */
#pragma once

#include "http/connection.h"

/* Takes the connection over, with the first bytes that it brought. */
void h2_start(struct connection *connection, struct slice bytes);
