/* The Lua in lua/, as text. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

extern const char redis_save_rules_lua[], redis_read_rules_lua[], redis_prune_rules_lua[];
extern const char redis_journal_lua[];

/* The one script that runs often enough to be called by its digest. */
struct decision_script {
    struct buffer source; /* ended by a NUL */
    char sha1[41];
};

int decision_script_build(struct decision_script *script, struct error *error);
