/* How net/tls_session.c gets an OpenSSL connection out of the settings in net/tls.h. */
#pragma once

#include <openssl/ssl.h>

#include "net/tls.h"

/* Both return NULL without memory. */
SSL *tls_client_connect(struct tls_client *client, const char *host);
SSL *tls_server_accept(struct tls_server *server);

/* Why the last call into OpenSSL on this thread failed. Empties its queue of errors. */
const char *tls_take_reason(void);
