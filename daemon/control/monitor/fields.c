#include "control/monitor/fields.h"

void json_put_client(struct json_writer *json, const char *name, const struct prefix *client)
{
    char text[ADDRESS_TEXT_MAX];
    bool is_one_address = client->bits == 8 * sizeof client->address;

    json_put_string(json, name,
                    is_one_address ? address_format(&client->address, text)
                                   : prefix_format(client, text));
}

void json_put_key_hash(struct json_writer *json, const char *name, const struct key_hash *key)
{
    char text[sizeof "sha256:" + KEY_HASH_HEX_MAX] = "sha256:";

    if (key)
        key_hash_format(key, text + strlen(text));
    json_put_string(json, name, key ? text : NULL);
}

void json_put_name(struct json_writer *json, const char *name, struct slice value)
{
    if (value.length)
        json_put_slice(json, name, value);
    else
        json_put_string(json, name, NULL);
}
