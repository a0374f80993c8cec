/* The `redis` section of the configuration, checked and ready to connect with. Immutable. */
#pragma once

#include "base/endpoint.h"
#include "store/store.h"

#define REDIS_SENTINELS_MAX 16
#define REDIS_PREFIX_SIZE 129

enum redis_mode { REDIS_SINGLE, REDIS_SENTINEL, REDIS_CLUSTER };

struct redis_login {
    char user[256];
    char password[1024];
    uint32_t database;
    bool secure;
};

struct redis_url {
    struct endpoint endpoint;
    struct redis_login login;
};

struct redis_settings {
    enum redis_mode mode;
    struct redis_url server; /* of a Cluster, any node; with Sentinel only the login counts */
    struct redis_url sentinels[REDIS_SENTINELS_MAX];
    size_t sentinel_count;
    char master[256];
    char prefix[REDIS_PREFIX_SIZE];
    size_t prefix_length;
    uint32_t timeout_ms;
    enum store_failure_mode on_failure;
    struct tls_client *tls; /* NULL unless some login is secure */
};

/* An error never quotes a URL, since any part of a mistyped one may be the password. */
int redis_settings_read(const struct store_redis_options *options, struct redis_settings *settings,
                        struct error *error);
void redis_settings_free(struct redis_settings *settings);
