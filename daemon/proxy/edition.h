/* A policy, with its certificates made ready for the listeners that are open. It is immutable. */
#pragma once

#include "net/tls.h"
#include "policy/policy.h"

struct edition {
    const struct policy *policy;
    size_t listener_count;
    struct tls_server *tls[]; /* for each open listener; NULL for one without TLS */
};

/* `opened` is the policy that the listeners were opened by. One that `policy` no longer gives
 * certificates for keeps those it was opened with. Retains `policy`. */
int edition_create(const struct policy *policy, const struct policy *opened,
                   struct edition **edition, struct error *error);

/* Accepts NULL. */
void edition_destroy(struct edition *edition);
