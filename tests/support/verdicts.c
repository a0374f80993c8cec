#include "support/verdicts.h"

#include <stdlib.h>

struct verdict verdict_from(const struct policy *policy, uint32_t client, enum problem problem)
{
    return (struct verdict){
        .problem = problem,
        .status = problem ? 429 : 0,
        .request_id = SLICE("0123456789abcdef0123456789abcdef"),
        .policy = policy,
        .route = policy->route_count ? policy->routes : NULL,
        .method = SLICE("GET"),
        .target = SLICE("/v1/links"),
        .client = {{[10] = 0xff,
                    0xff,
                    10,
                    (uint8_t)(client >> 16),
                    (uint8_t)(client >> 8),
                    (uint8_t)client}},
    };
}

struct json_writer members_open(void)
{
    struct json_writer json = {0};

    json_open_object(&json, NULL);
    return json;
}

cJSON *members_parse(struct json_writer *json)
{
    struct error error;
    cJSON *object;

    json_close_object(json);
    if (json_parse(buffer_slice(&json->text), &object, &error) < 0)
        abort();
    buffer_free(&json->text);
    return object;
}

const cJSON *cell_of(const cJSON *report, const char *list, int index, const char *member)
{
    return cJSON_GetObjectItem(cJSON_GetArrayItem(cJSON_GetObjectItem(report, list), index),
                               member);
}
