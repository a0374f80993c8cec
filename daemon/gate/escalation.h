/* Bans an address that keeps sending through its refusals. */
#pragma once

#include "gate/passage.h"

/* Counts a refusal if it is the caller's doing. Says whether that has banned the address, or in
 * shadow mode would have. */
bool escalation_count(struct passage *passage, enum problem problem);
