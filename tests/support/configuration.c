#include "support/configuration.h"

#include <stdio.h>
#include <stdlib.h>

static int read_from_memory(void *context, const char *path, struct buffer *contents)
{
    const struct {
        const char *path;
        struct slice text;
    } files[] = {
        {CONFIGURATION_PATH, *(const struct slice *)context},
        {"/etc/sluice/cert.pem", SLICE("a certificate")},
        {"/etc/sluice/key.pem", SLICE("a key")},
        {"/etc/sluice/empty.txt", SLICE("")},
        {"/etc/sluice/proxies.txt", SLICE("# edge\n198.51.100.0/24\n2001:db8::/32\n")},
        {"/etc/sluice/broken.txt", SLICE("192.0.2.1\n192.0.2\n")},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(path, files[i].path) == 0) {
            buffer_append(contents, files[i].text);
            return 0;
        }
    }
    return -ENOENT;
}

int configuration_load(struct slice text, const struct policy **policy, struct error *error)
{
    struct policy_source source = {
        .path = CONFIGURATION_PATH, .read = read_from_memory, .context = &text};

    return policy_load(&source, policy, error);
}

int configuration_load_fields(const char *fields, const struct policy **policy, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    bool is_whole = strstr(fields, "'listen'") != NULL;

    buffer_printf(&text, "{%s%s%s}", is_whole ? "" : CONFIGURATION_BASICS,
                  is_whole || !*fields ? "" : ", ", fields);
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] == '\'')
            text.data[i] = '"';
    return configuration_load(buffer_slice(&text), policy, error);
}

const struct policy *configuration_of(const char *fields)
{
    const struct policy *policy;
    struct error error;

    if (configuration_load_fields(fields, &policy, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        abort();
    }
    return policy;
}
