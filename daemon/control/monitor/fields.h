/* How the reports and the refusal log write who is calling, in the forms that sluicectl takes. */
#pragma once

#include "base/address.h"
#include "base/json_writer.h"
#include "base/key_hash.h"

/* One client, as the limits count it: a bare IPv4 address, or an IPv6 prefix. */
void json_put_client(struct json_writer *json, const char *name, const struct prefix *client);

/* "sha256:HEX", or null for NULL. */
void json_put_key_hash(struct json_writer *json, const char *name, const struct key_hash *key);

/* Null if `value` is empty. */
void json_put_name(struct json_writer *json, const char *name, struct slice value);
