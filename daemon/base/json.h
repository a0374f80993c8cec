/* Reads JSON strictly, through cJSON, from any thread. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"
#include "base/slice.h"

#define JSON_DEPTH_MAX 32

/* Parses one value. Comments and a byte order mark are allowed. Trailing text, a repeated name,
 * \u0000, bytes that are not UTF-8 and deep nesting are errors, which name their line or field
 * path and quote no value. The caller frees `*value` with cJSON_Delete(). */
int json_parse(struct slice text, cJSON **value, struct error *error);

/* Fails if two of an object's names differ only in case or in the spaces around them. */
int json_check_spellings(const cJSON *object, struct error *error);

/* For CLEANUP(). */
static inline void json_free(cJSON **value)
{
    cJSON_Delete(*value);
}
