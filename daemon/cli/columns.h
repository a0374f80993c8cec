/* Lines up tables. */
#pragma once

#include <stdio.h>

#include "base/slice.h"

/* Prints lines whose cells are separated by tabs. Neighbouring lines that have tabs are one table.
 * Widths are counted in terminal cells, under the LC_CTYPE in force. */
void columns_print(struct slice text, FILE *stream);
