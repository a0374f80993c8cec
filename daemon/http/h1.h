/* HTTP/1.0 and 1.1 towards a client. */
#pragma once

#include "http/connection.h"

/* Takes the connection over, with the first bytes that it brought. */
void h1_start(struct connection *connection, struct slice bytes);

void h1_free_spares(struct http_server *server);
