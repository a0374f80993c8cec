/* Lets the scripts of the origins in `cors` read our refusals and our headers.
 *
 * Each does nothing for any other origin, and exposes the response headers written so far. */
#pragma once

#include "gate/passage.h"

void cors_share_refusal(struct passage *passage);

/* For a request that passes. The list joins the upstream's own. */
void cors_expose_headers(struct passage *passage);

/* Headers can be read only if the response can, so this shares one that has ours, unless the
 * upstream has a say of its own. It never allows credentials: that is the upstream's choice. */
void cors_share_response(struct passage *passage, struct header_list upstream_headers);
