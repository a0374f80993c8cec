#include "proxy/edition.h"

#include <stdlib.h>

static int load_certificates(const struct policy *policy, size_t index, struct tls_server **tls,
                             struct error *error)
{
    const struct listener_policy *listener = &policy->listeners[index];

    *tls = tls_server_create();
    if (!*tls)
        return error_no_memory(error);
    for (size_t i = 0; i < listener->tls_count; i++) {
        const struct certificate_pair *pair = &listener->tls[i];
        int result = tls_server_add(*tls, pair->cert_pem, pair->key_pem, error);

        if (result < 0)
            return error_locate(error, result, "%s: listen[%zu].tls[%zu]: %s and %s", policy->path,
                                index, i, pair->cert_path, pair->key_path);
    }
    return 0;
}

static int prepare_listener(const struct policy *policy, const struct policy *opened, size_t index,
                            struct tls_server **tls, struct error *error)
{
    if (opened->listeners[index].tls_count == 0)
        return 0;
    for (size_t i = 0; i < policy->listener_count; i++)
        if (policy->listeners[i].tls_count &&
            endpoint_equal(&policy->listeners[i].address, &opened->listeners[index].address))
            return load_certificates(policy, i, tls, error);
    return load_certificates(opened, index, tls, error);
}

int edition_create(const struct policy *policy, const struct policy *opened,
                   struct edition **edition, struct error *error)
{
    struct edition *created =
        calloc(1, sizeof *created + opened->listener_count * sizeof(struct tls_server *));
    if (!created)
        return error_no_memory(error);

    created->policy = policy_retain(policy);
    created->listener_count = opened->listener_count;
    for (size_t i = 0; i < opened->listener_count; i++) {
        int result = prepare_listener(policy, opened, i, &created->tls[i], error);

        if (result < 0) {
            edition_destroy(created);
            return result;
        }
    }
    *edition = created;
    return 0;
}

void edition_destroy(struct edition *edition)
{
    if (!edition)
        return;
    for (size_t i = 0; i < edition->listener_count; i++)
        tls_server_destroy(edition->tls[i]);
    policy_release(edition->policy);
    free(edition);
}
