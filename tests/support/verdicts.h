/* Verdicts as a gate would give them, and readers of the JSON that is made of them. */
#pragma once

#include "base/json.h"
#include "base/json_writer.h"
#include "gate/gate.h"

/* GET /v1/links from the `client`th address of 10.0.0.0/8, on the policy's first route if any. */
struct verdict verdict_from(const struct policy *policy, uint32_t client, enum problem problem);

/* A writer with an object open, and that object closed and parsed. Aborts unless it is JSON. */
struct json_writer members_open(void);
cJSON *members_parse(struct json_writer *json);

/* A member of the `index`th row of a list, or NULL. */
const cJSON *cell_of(const cJSON *report, const char *list, int index, const char *member);

#define cell_text(...) cJSON_GetStringValue(cell_of(__VA_ARGS__))
#define cell_count(...) ((uint64_t)cJSON_GetNumberValue(cell_of(__VA_ARGS__)))
