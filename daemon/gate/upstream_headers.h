/* What the upstream is told about a caller, which the caller must not be able to say for itself.
 * gate_admits_request_header() is the other half. */
#pragma once

#include "gate/passage.h"

void upstream_headers_write(struct passage *passage);
