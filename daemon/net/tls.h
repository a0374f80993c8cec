/* TLS settings for each side. They are immutable, and any thread may use them. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct tls_client;

/* Verifies the server's certificate and name against `ca_pem`, or the system's authorities if that
 * is empty. Streams that use it may outlive it. */
int tls_client_create(struct slice ca_pem, struct tls_client **client, struct error *error);

/* Accepts NULL. */
void tls_client_destroy(struct tls_client *client);

struct tls_server;

/* It offers HTTP/2 and HTTP/1.1, and needs at least one pair. NULL without memory. */
struct tls_server *tls_server_create(void);

/* Before any stream uses the server. A client gets the first pair that covers the name it asks
 * for, or else the first of all; or a later one for that name whose type of key suits it better.
 * `cert_pem` holds the certificate and then its chain. */
int tls_server_add(struct tls_server *server, struct slice cert_pem, struct slice key_pem,
                   struct error *error);

/* Streams that use it may outlive it. Accepts NULL. */
void tls_server_destroy(struct tls_server *server);
