/* Header names as an upstream may read them. CGI and its heirs turn "-" into "_", so behind them
 * "Sluice_Plan" and "Sluice-Plan" are one header. */
#pragma once

#include "base/slice.h"

static inline bool header_name_starts_with(struct slice name, struct slice prefix)
{
    if (name.length < prefix.length)
        return false;
    for (size_t i = 0; i < prefix.length; i++) {
        char ours = prefix.data[i], theirs = name.data[i];

        if (ours != theirs && ascii_lower(ours) != ascii_lower(theirs) &&
            !((ours == '-' || ours == '_') && (theirs == '-' || theirs == '_')))
            return false;
    }
    return true;
}

static inline bool header_name_matches(struct slice name, struct slice wanted)
{
    return name.length == wanted.length && header_name_starts_with(name, wanted);
}
