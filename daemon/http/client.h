/* An HTTP/1.1 connection to a server, which carries one request at a time.
 *
 * No function here calls the owner back before it returns. */
#pragma once

#include "base/endpoint.h"
#include "http/message.h"
#include "net/reactor.h"

struct http_client;
struct tls_client;

/* What is passed is lent for the call. The owner may close or release the client in any of them.
 * After a 101, `body` carries the WebSocket's bytes, and `ended` says that it has closed. */
struct http_client_events {
    void (*connected)(void *owner); /* may be NULL, like `drained` */
    void (*head)(void *owner, const struct http_response *response);
    void (*body)(void *owner, struct slice bytes);
    void (*ended)(void *owner, struct header_list trailers);
    void (*drained)(void *owner);
    /* A negative errno, -ETIMEDOUT for the deadline. The owner must close the client. This is the
     * only event between requests, when it means that the connection is no longer of use. */
    void (*failed)(void *owner, int cause, const char *reason);
};

/* NULL without memory. A request may be sent at once. */
struct http_client *http_client_connect(struct reactor *reactor, const struct endpoint *server,
                                        struct tls_client *tls,
                                        const struct http_client_events *events, void *owner);

void http_client_set_owner(struct http_client *client, const struct http_client_events *events,
                           void *owner);

/* A request without a body is complete with this. One with a body is complete at its end. */
void http_client_send(struct http_client *client, const struct http_request *request);

/* False if the source should pause until `drained`. */
bool http_client_send_body(struct http_client *client, struct slice bytes);
void http_client_end_body(struct http_client *client, struct header_list trailers);

void http_client_pause(struct http_client *client);
void http_client_resume(struct http_client *client);
void http_client_set_deadline(struct http_client *client, uint64_t after_ms);

/* Whether any byte has come in answer to this request. */
bool http_client_was_answered(const struct http_client *client);

/* During or after `ended`: whether it can carry another request. */
bool http_client_is_reusable(const struct http_client *client);

/* No event follows. Accepts NULL. */
void http_client_close(struct http_client *client);
