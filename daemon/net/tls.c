#include "net/tls_context.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "base/address.h"

/* Forward secrecy and authenticated encryption only. AES-128 is as safe and the cheapest. */
#define TLS13_SUITES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define TLS12_SUITES "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"
#define PROTOCOLS "\x02h2\x08http/1.1\x08http/1.0"

/* Each of the two types is an SSL_CTX, whose reference count lets streams outlive it. A server's
 * context holds its first pair, and owns a list of contexts for the others. */
static int others_index;

static void free_context(void *context)
{
    SSL_CTX_free(context);
}

static void free_others(void *parent UNUSED, void *others, CRYPTO_EX_DATA *data UNUSED,
                        int index UNUSED, long number UNUSED, void *pointer UNUSED)
{
    OPENSSL_sk_pop_free(others, free_context);
}

static void register_others(void)
{
    others_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, free_others);
}

const char *tls_take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return reason ? reason : "unknown TLS error";
}

static SSL_CTX *create_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_ciphersuites(context, TLS13_SUITES);
    SSL_CTX_set_cipher_list(context, TLS12_SUITES);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    return context;
}

static void free_bio(BIO **bio)
{
    BIO_free(*bio);
}

/* Passes on each certificate in the text. Returns how many, or -1 if one is damaged or refused. */
static int read_certificates(SSL_CTX *context, struct slice pem,
                             long (*take)(SSL_CTX *context, X509 *certificate))
{
    CLEANUP(free_bio) BIO *text = BIO_new_mem_buf(pem.data, (int)pem.length);
    int count = 0;

    for (X509 *next; text && (next = PEM_read_bio_X509(text, NULL, NULL, NULL)); count++) {
        long taken = take(context, next);

        X509_free(next);
        if (!taken)
            return -1;
    }
    if (text && ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return -1;
    ERR_clear_error();
    return count;
}

static long take_authority(SSL_CTX *context, X509 *certificate)
{
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
}

int tls_client_create(struct slice ca_pem, struct tls_client **client, struct error *error)
{
    SSL_CTX *context = create_context(TLS_client_method());
    if (!context)
        return error_no_memory(error);

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if ((ca_pem.length ? read_certificates(context, ca_pem, take_authority)
                       : SSL_CTX_set_default_verify_paths(context)) <= 0) {
        ERR_clear_error();
        SSL_CTX_free(context);
        return error_set(error, EINVAL, "the authorities are not certificates in PEM form");
    }
    *client = (struct tls_client *)context;
    return 0;
}

void tls_client_destroy(struct tls_client *client)
{
    SSL_CTX_free((SSL_CTX *)client);
}

SSL *tls_client_connect(struct tls_client *client, const char *host)
{
    SSL *connection = SSL_new((SSL_CTX *)client);
    struct address address;

    if (!connection || !SSL_set1_host(connection, host) ||
        (!address_parse(slice_of(host), &address) && !SSL_set_tlsext_host_name(connection, host))) {
        SSL_free(connection);
        return NULL;
    }
    SSL_set_connect_state(connection);
    return connection;
}

static int choose_protocol(SSL *connection UNUSED, const unsigned char **chosen,
                           unsigned char *chosen_length, const unsigned char *offered,
                           unsigned offered_length, void *context UNUSED)
{
    return SSL_select_next_proto((unsigned char **)chosen, chosen_length,
                                 (const unsigned char *)PROTOCOLS, sizeof PROTOCOLS - 1, offered,
                                 offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* The first pair's context, and then the others. NULL past the last. */
static SSL_CTX *pair_at(SSL_CTX *first, int index)
{
    return index ? OPENSSL_sk_value(SSL_CTX_get_ex_data(first, others_index), index - 1) : first;
}

static bool covers(SSL_CTX *pair, const char *name)
{
    return X509_check_host(SSL_CTX_get0_certificate(pair), name, 0, 0, NULL) == 1;
}

static const ASN1_OCTET_STRING *names_of(SSL_CTX *pair)
{
    const X509 *certificate = SSL_CTX_get0_certificate(pair);

    return X509_EXTENSION_get_data(
        X509_get_ext(certificate, X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1)));
}

static bool have_same_names(SSL_CTX *a, SSL_CTX *b)
{
    return names_of(a) && names_of(b) && ASN1_OCTET_STRING_cmp(names_of(a), names_of(b)) == 0;
}

static int key_type_of(SSL_CTX *pair)
{
    return EVP_PKEY_get_base_id(SSL_CTX_get0_privatekey(pair));
}

/* OpenSSL holds one pair for each type of key, keeps the first, and picks by what the client can
 * verify. */
static void offer_too(SSL *connection, SSL_CTX *pair)
{
    STACK_OF(X509) *chain = NULL;

    SSL_CTX_get0_chain_certs(pair, &chain);
    SSL_use_cert_and_key(connection, SSL_CTX_get0_certificate(pair), SSL_CTX_get0_privatekey(pair),
                         chain, 0);
    ERR_clear_error();
}

/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL's signature */
static int choose_pairs(SSL *connection, int *alert UNUSED, void *first)
{
    const char *name = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
    SSL_CTX *named = NULL;
    int index = 0;

    if (!pair_at(first, 1))
        return SSL_TLSEXT_ERR_OK;
    while (name && (named = pair_at(first, index)) && !covers(named, name))
        index++;

    SSL_CTX *chosen = named ? named : first;

    SSL_set_SSL_CTX(connection, chosen);
    index = named ? index : 0;
    for (SSL_CTX *other; (other = pair_at(first, ++index));)
        if (key_type_of(other) != key_type_of(chosen) &&
            (named ? covers(other, name) : have_same_names(other, first)))
            offer_too(connection, other);
    return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *create_server_context(void)
{
    SSL_CTX *context = create_context(TLS_server_method());
    if (!context)
        return NULL;

    /* Sessions resume by ticket, which takes no memory or lock here and works on any worker. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

struct tls_server *tls_server_create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_others);

    SSL_CTX *context = create_server_context();
    OPENSSL_STACK *others = OPENSSL_sk_new_null();

    if (!context || !others || !SSL_CTX_set_ex_data(context, others_index, others)) {
        OPENSSL_sk_free(others);
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_tlsext_servername_callback(context, choose_pairs);
    SSL_CTX_set_tlsext_servername_arg(context, context);
    return (struct tls_server *)context;
}

static long take_chain_link(SSL_CTX *context, X509 *certificate)
{
    return SSL_CTX_get0_certificate(context) ? SSL_CTX_add1_chain_cert(context, certificate)
                                             : SSL_CTX_use_certificate(context, certificate);
}

static void free_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static int use_pair(SSL_CTX *context, struct slice cert_pem, struct slice key_pem,
                    struct error *error)
{
    static char no_passphrase[] = "";
    int count = read_certificates(context, cert_pem, take_chain_link);

    if (count < 0)
        return error_set(error, EINVAL, "the certificate cannot be used: %s", tls_take_reason());
    if (count == 0)
        return error_set(error, EINVAL,
                         "the certificate's file has no \"BEGIN CERTIFICATE\" block");

    CLEANUP(free_bio) BIO *text = BIO_new_mem_buf(key_pem.data, (int)key_pem.length);
    CLEANUP(free_key)
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, no_passphrase) : NULL;
    bool matches = key && X509_check_private_key(SSL_CTX_get0_certificate(context), key) &&
                   SSL_CTX_use_PrivateKey(context, key);

    ERR_clear_error();
    if (!key)
        return error_set(error, EINVAL, "the key is not a PEM private key without a passphrase");
    return matches ? 0 : error_set(error, EINVAL, "the key does not match the certificate");
}

int tls_server_add(struct tls_server *server, struct slice cert_pem, struct slice key_pem,
                   struct error *error)
{
    SSL_CTX *context = (SSL_CTX *)server;

    if (SSL_CTX_get0_certificate(context)) {
        OPENSSL_STACK *others = SSL_CTX_get_ex_data(context, others_index);

        context = create_server_context();
        if (!context || !OPENSSL_sk_push(others, context)) {
            SSL_CTX_free(context);
            return error_no_memory(error);
        }
    }
    return use_pair(context, cert_pem, key_pem, error);
}

void tls_server_destroy(struct tls_server *server)
{
    SSL_CTX_free((SSL_CTX *)server);
}

SSL *tls_server_accept(struct tls_server *server)
{
    SSL *connection = SSL_new((SSL_CTX *)server);

    if (connection)
        SSL_set_accept_state(connection);
    return connection;
}
