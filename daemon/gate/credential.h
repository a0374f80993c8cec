/* Finds a request's API key, wherever `keys.from` allows one. */
#pragma once

#include "base/key_hash.h"
#include "policy/policy.h"

enum credential {
    CREDENTIAL_NONE,
    CREDENTIAL_BLANK, /* a place for a key was left empty, as by an unset variable in a script */
    CREDENTIAL_KEY,
    CREDENTIAL_TWO_KEYS,
};

/* Looks at every place and every repeat of it, since the upstream may read any of them.
 * `*hash` is set with CREDENTIAL_KEY. `scratch` is for decoding. */
enum credential credential_find(const struct key_policy *keys, struct header_list headers,
                                struct slice target, struct buffer *scratch, struct key_hash *hash);
