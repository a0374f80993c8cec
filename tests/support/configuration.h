/* Loads policies from text, with no file system. */
#pragma once

#include "policy/policy.h"

/* The configuration is "/etc/sluice/site.json". Beside it are "cert.pem", "key.pem", "empty.txt",
 * "proxies.txt" (198.51.100.0/24 and 2001:db8::/32) and "broken.txt", which is bad on line 2. */
#define CONFIGURATION_PATH "/etc/sluice/site.json"

/* The least that a configuration needs, in the form that configuration_load_fields() reads. */
#define CONFIGURATION_BASICS "'listen': '127.0.0.1:8080', 'upstream': '127.0.0.1:3000'"

int configuration_load(struct slice text, const struct policy **policy, struct error *error);

/* Loads "{ FIELDS }", in which ' stands for ". The basics are added unless `fields` has 'listen'.
 */
int configuration_load_fields(const char *fields, const struct policy **policy,
                              struct error *error);

/* The same for fields that must load. Aborts with the error otherwise. */
const struct policy *configuration_of(const char *fields);
