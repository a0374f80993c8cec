/* One TLS connection as a filter of bytes. It does no I/O. */
#pragma once

#include "base/buffer.h"
#include "net/tls.h"

struct tls_session {
    struct ssl_st *connection;
    struct slice received; /* set by the caller, and used up by tls_session_read() */
    struct buffer to_send; /* emptied by the caller */
    bool established;
    const char *failure;
};

enum tls_event {
    TLS_NEEDS_MORE,
    TLS_ESTABLISHED,
    TLS_DATA,
    TLS_CLOSED,
    TLS_FAILED, /* `failure` says why */
};

/* Both return NULL without memory. A client's first tls_session_read() starts the handshake. */
struct tls_session *tls_session_accept(struct tls_server *server);
struct tls_session *tls_session_connect(struct tls_client *client, const char *host);

/* Call until it needs more. For TLS_DATA, `*length` goes from the room in `plain` to its use. */
enum tls_event tls_session_read(struct tls_session *session, char *plain, size_t *length);

/* Once established. False if it failed. */
bool tls_session_write(struct tls_session *session, struct slice plain);
void tls_session_say_goodbye(struct tls_session *session);

bool tls_session_was_resumed(const struct tls_session *session);

/* Accepts NULL. */
void tls_session_free(struct tls_session *session);
