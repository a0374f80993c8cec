#include "store/redis/settings.h"

#include <sodium.h>

#include "net/tls.h"

enum { SERVER_PORT = 6379, SENTINEL_PORT = 26379, DEFAULT_TIMEOUT_MS = 250 };

static bool unescape(struct slice text, char *string, size_t size)
{
    size_t length = 0;

    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];

        if (byte == '%') {
            if (text.length - i < 3 ||
                sodium_hex2bin(&byte, 1, text.data + i + 1, 2, NULL, NULL, NULL) != 0)
                return false;
            i += 2;
        }
        if (byte == 0 || length + 1 == size)
            return false;
        string[length++] = (char)byte;
    }
    string[length] = '\0';
    return true;
}

/* Takes "[USER:]PASSWORD@" off the front. The last @ ends it, so a password may hold any sign. */
static int read_credentials(struct slice *text, struct redis_login *login, struct error *error)
{
    const char *at = memrchr(text->data, '@', text->length);

    if (!at)
        return 0;

    struct slice password = {text->data, (size_t)(at - text->data)};
    struct slice user = {0};

    *text = slice_after(*text, password.length + 1);
    if (memchr(password.data, ':', password.length))
        user = slice_cut(&password, ':');
    if (!unescape(user, login->user, sizeof login->user) ||
        !unescape(password, login->password, sizeof login->password))
        return error_set(error, EINVAL,
                         "the user or password is too long or has a stray %%; write %% as %%25");
    return 0;
}

static int read_database(struct slice text, struct redis_login *login, struct error *error)
{
    uint64_t database = 0;

    if (text.length && !slice_to_number(text, INT32_MAX, &database))
        return error_set(error, EINVAL,
                         "only a database number may follow the server; write it like "
                         "\"redis://127.0.0.1:6379/2\" or \"unix:///run/redis.sock?db=2\"");
    login->database = (uint32_t)database;
    return 0;
}

static int read_socket_url(struct slice text, struct redis_url *url, struct error *error)
{
    int result = 0;

    if (slice_skip_fold(&text, SLICE("//")) && text.length && text.data[0] != '/')
        result = read_credentials(&text, &url->login, error);
    if (result < 0)
        return result;

    struct slice path = slice_cut(&text, '?');

    if (path.length == 0 || path.data[0] != '/' ||
        endpoint_from_path(path, NULL, &url->endpoint, error) < 0)
        return error_set(error, EINVAL,
                         "the socket needs a full path of at most 107 bytes; write it like "
                         "\"unix:///run/redis.sock\"");
    slice_skip_fold(&text, SLICE("db="));
    return read_database(text, &url->login, error);
}

/* A bare "host:port" leaves `url->login.secure` as it is. */
static int read_url(const char *whole, uint16_t default_port, struct redis_url *url,
                    struct error *error)
{
    struct slice text = slice_trim(slice_of(whole));

    if (slice_skip_fold(&text, SLICE("unix:")) || slice_skip_fold(&text, SLICE("redis+unix:")))
        return read_socket_url(text, url, error);
    if (slice_skip_fold(&text, SLICE("rediss://")))
        url->login.secure = true;
    else if (slice_skip_fold(&text, SLICE("redis://")))
        url->login.secure = false;
    else if (text.length == 0 || strstr(whole, "://"))
        return error_set(error, EINVAL, "a URL starts with redis://, rediss:// or unix://");

    int result = read_credentials(&text, &url->login, error);

    if (result < 0)
        return result;
    if (endpoint_parse(slice_cut(&text, '/'), NULL, default_port, &url->endpoint, error) < 0)
        return error_set(error, EINVAL,
                         "the URL has no valid host and port; write it like "
                         "\"redis://127.0.0.1:6379\" or \"rediss://user:password@host:6379/0\"");
    return read_database(text, &url->login, error);
}

static int read_sentinels(const struct store_redis_options *options,
                          struct redis_settings *settings, struct error *error)
{
    if (options->cluster)
        return error_set(error, EINVAL, "redis: give either sentinels or cluster, not both");
    if (options->sentinel_count > REDIS_SENTINELS_MAX)
        return error_set(error, EINVAL, "redis.sentinels: at most %d may be listed",
                         REDIS_SENTINELS_MAX);
    if (!slice_to_string(slice_of(options->master), settings->master, sizeof settings->master) ||
        !settings->master[0])
        return error_set(error, EINVAL,
                         "redis.master: give the name that the sentinels know the primary by, "
                         "such as \"mymaster\"");
    for (size_t i = 0; i < options->sentinel_count; i++) {
        struct redis_url *sentinel = &settings->sentinels[i];

        sentinel->login.secure = settings->server.login.secure;
        if (read_url(options->sentinels[i], SENTINEL_PORT, sentinel, error) < 0)
            return error_locate(error, -EINVAL, "redis.sentinels[%zu]", i);
    }
    settings->sentinel_count = options->sentinel_count;
    settings->mode = REDIS_SENTINEL;
    return 0;
}

static int prepare_tls(struct slice ca_pem, struct redis_settings *settings, struct error *error)
{
    bool needed = settings->server.login.secure;

    for (size_t i = 0; i < settings->sentinel_count; i++)
        needed |= settings->sentinels[i].login.secure;
    if (needed && tls_client_create(ca_pem, &settings->tls, error) < 0)
        return error_locate(error, -EINVAL, "redis");
    return 0;
}

int redis_settings_read(const struct store_redis_options *options, struct redis_settings *settings,
                        struct error *error)
{
    struct slice prefix = slice_of(options->prefix ? options->prefix : "sluice:");

    *settings = (struct redis_settings){
        .mode = options->cluster ? REDIS_CLUSTER : REDIS_SINGLE,
        .prefix_length = prefix.length,
        .timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS,
        .on_failure = options->on_failure,
    };
    /* Braces would take the place of the hash tags that keep related keys on one node. */
    if (!slice_to_string(prefix, settings->prefix, sizeof settings->prefix) ||
        strpbrk(settings->prefix, "{}"))
        return error_set(error, EINVAL,
                         "redis.prefix: \"%.*s\" has braces or over %d bytes; write it like "
                         "\"sluice:\"",
                         SLICE_PRINT(prefix), REDIS_PREFIX_SIZE - 1);
    if ((slice_of(options->url).length || !options->sentinel_count) &&
        read_url(options->url, SERVER_PORT, &settings->server, error) < 0)
        return error_locate(error, -EINVAL, "redis.url");
    if (options->cluster && settings->server.login.database)
        return error_set(error, EINVAL, "redis.url: a Cluster has only database 0");
    if (slice_of(options->master).length && !options->sentinel_count)
        return error_set(error, EINVAL, "redis.master: it needs sentinels to ask");
    if (options->sentinel_count && read_sentinels(options, settings, error) < 0)
        return -EINVAL;
    return prepare_tls(options->ca_pem, settings, error);
}

void redis_settings_free(struct redis_settings *settings)
{
    tls_client_destroy(settings->tls);
    sodium_memzero(settings, sizeof *settings);
}
