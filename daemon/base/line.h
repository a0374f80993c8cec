/* Splits a file into lines, whichever system saved it. */
#pragma once

#include "base/slice.h"

/* Returns the first line without its LF, CRLF or CR, and leaves the rest in `text`. A lone CR
 * counts, or a comment would swallow the rest of such a file. */
struct slice line_cut(struct slice *text);
