/* Lengths of time as people write them: "30s", "10 min", "1h30m", "250ms", "2 Days". */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define DURATION_TEXT_MAX 32

/* The length of a unit such as "m" or "Minutes", or 0 if the word is not one. */
int64_t duration_unit_us(struct slice word);

/* Accepts more than nothing, and up to 100 years. */
int duration_parse(struct slice text, int64_t *span_us, struct error *error);

/* Writes the two largest units, such as "1h30m", and returns `text`. */
const char *duration_format(int64_t span_us, char text[static DURATION_TEXT_MAX]);
