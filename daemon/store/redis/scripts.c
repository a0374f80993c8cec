#include "store/redis/scripts.h"

#include <openssl/sha.h>
#include <sodium.h>

/* NOLINTBEGIN(readability-redundant-declaration) */
EMBED_TEXT(redis_counters_lua, "daemon/store/redis/lua/counters.lua");
EMBED_TEXT(redis_decide_lua, "daemon/store/redis/lua/decide.lua");
EMBED_TEXT(redis_save_rules_lua, "daemon/store/redis/lua/save_rules.lua");
EMBED_TEXT(redis_read_rules_lua, "daemon/store/redis/lua/read_rules.lua");
EMBED_TEXT(redis_prune_rules_lua, "daemon/store/redis/lua/prune_rules.lua");
EMBED_TEXT(redis_journal_lua, "daemon/store/redis/lua/journal.lua");
/* NOLINTEND(readability-redundant-declaration) */

int decision_script_build(struct decision_script *script, struct error *error)
{
    unsigned char digest[SHA_DIGEST_LENGTH];

    buffer_append(&script->source, slice_of(redis_counters_lua));
    buffer_append(&script->source, slice_of(redis_decide_lua));
    if (!buffer_string(&script->source) ||
        !SHA1((unsigned char *)script->source.data, script->source.length, digest))
        return error_no_memory(error);
    sodium_bin2hex(script->sha1, sizeof script->sha1, digest, sizeof digest);
    return 0;
}
