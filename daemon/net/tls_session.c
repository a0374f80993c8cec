#include "net/tls_session.h"

#include <openssl/err.h>
#include <pthread.h>

#include "net/tls_context.h"

/* OpenSSL reads and writes the session's own fields through this, with no buffer between. */
static BIO_METHOD *session_io;

static int read_received(BIO *bio, char *bytes, size_t room, size_t *length)
{
    struct tls_session *session = BIO_get_data(bio);

    *length = MIN(room, session->received.length);
    if (*length == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, session->received.data, *length);
    session->received = slice_after(session->received, *length);
    return 1;
}

static int write_to_send(BIO *bio, const char *bytes, size_t length, size_t *written)
{
    struct tls_session *session = BIO_get_data(bio);

    buffer_append(&session->to_send, (struct slice){bytes, length});
    *written = length;
    return !session->to_send.failed;
}

static long control(BIO *bio UNUSED, int command, long number UNUSED, void *pointer UNUSED)
{
    return command == BIO_CTRL_FLUSH;
}

static void define_session_io(void)
{
    session_io = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "session");
    if (!session_io)
        return;
    BIO_meth_set_read_ex(session_io, read_received);
    BIO_meth_set_write_ex(session_io, write_to_send);
    BIO_meth_set_ctrl(session_io, control);
}

static struct tls_session *wrap(SSL *connection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, define_session_io);

    struct tls_session *session = calloc(1, sizeof *session);
    BIO *bio = session && connection && session_io ? BIO_new(session_io) : NULL;

    if (!bio) {
        SSL_free(connection);
        free(session);
        return NULL;
    }
    BIO_set_data(bio, session);
    SSL_set_bio(connection, bio, bio);
    session->connection = connection;
    return session;
}

struct tls_session *tls_session_accept(struct tls_server *server)
{
    return wrap(tls_server_accept(server));
}

struct tls_session *tls_session_connect(struct tls_client *client, const char *host)
{
    return wrap(tls_client_connect(client, host));
}

static enum tls_event explain_stop(struct tls_session *session, int result)
{
    int cause = SSL_get_error(session->connection, result);
    long verdict = SSL_get_verify_result(session->connection);

    if (cause == SSL_ERROR_WANT_READ)
        return TLS_NEEDS_MORE;
    if (cause == SSL_ERROR_ZERO_RETURN)
        return TLS_CLOSED;
    session->failure = tls_take_reason();
    if (verdict != X509_V_OK)
        session->failure = X509_verify_cert_error_string(verdict);
    return TLS_FAILED;
}

enum tls_event tls_session_read(struct tls_session *session, char *plain, size_t *length)
{
    if (!session->established) {
        int result = SSL_do_handshake(session->connection);

        session->established = result == 1;
        return session->established ? TLS_ESTABLISHED : explain_stop(session, result);
    }
    /* Asking OpenSSL only to hear that it has nothing would cost as much as a short record. */
    if (session->received.length == 0 && SSL_pending(session->connection) == 0)
        return TLS_NEEDS_MORE;
    if (SSL_read_ex(session->connection, plain, *length, length))
        return TLS_DATA;
    return explain_stop(session, 0);
}

bool tls_session_write(struct tls_session *session, struct slice plain)
{
    size_t written;

    if (plain.length == 0 || SSL_write_ex(session->connection, plain.data, plain.length, &written))
        return true;
    session->failure = tls_take_reason();
    return false;
}

void tls_session_say_goodbye(struct tls_session *session)
{
    if (session->established && !session->failure && SSL_shutdown(session->connection) < 0)
        ERR_clear_error();
}

bool tls_session_was_resumed(const struct tls_session *session)
{
    return SSL_session_reused(session->connection);
}

void tls_session_free(struct tls_session *session)
{
    if (!session)
        return;
    SSL_free(session->connection);
    buffer_free(&session->to_send);
    free(session);
}
