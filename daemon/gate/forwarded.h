/* Finds the client behind trusted proxies. */
#pragma once

#include "policy/policy.h"

/* For a peer that is trusted. Reads every X-Forwarded-For from the right, past trusted proxies, to
 * the first address that is not one. Only that far were the entries written by someone we trust, so
 * an entry that is no address yields the peer, and never an entry further left. */
struct address forwarded_client(const struct prefix_set *trusted, const struct address *peer,
                                struct header_list headers);

/* The scheme in the last X-Forwarded-Proto entry, or `otherwise` if it names none. */
bool forwarded_securely(struct header_list headers, bool otherwise);
