/* Which keys have worked from which addresses in the last minute, for any thread.
 *
 * It holds half a million pairs as keyed fingerprints, never an address. Past that the oldest give
 * way, which costs their owners only the check of rejections that any new key gets. */
#pragma once

#include "gate/gate.h"

enum acceptance { ACCEPTED_NEVER, ACCEPTED_LATELY, ACCEPTED_THIS_SECOND };

enum acceptance accepted_keys_recall(struct gate_memory *memory, const struct key_hash *key,
                                     const struct address *client, int64_t now_us);
void accepted_keys_note(struct gate_memory *memory, const struct key_hash *key,
                        const struct address *client, int64_t now_us);
void accepted_keys_forget(struct gate_memory *memory, const struct key_hash *key,
                          const struct address *client);
