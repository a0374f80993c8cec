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
