#include "policy/policy.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "policy/route_table.h"
#include "policy/sections.h"

enum { CACHE_LINE_BYTES = 64 };

struct owned_policy {
    struct policy policy;
    struct arena arena;
    struct route_table *route_table;
    char gap[CACHE_LINE_BYTES]; /* so that counting references disturbs no reader */
    atomic_size_t references;
};

int policy_read_file(UNUSED void *context, const char *path, struct buffer *contents)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return descriptor < 0 ? -errno : buffer_read_file(contents, descriptor, POLICY_FILE_BYTES_MAX);
}

/* Symbolic links are left alone: relative paths start where the operator sees the file. */
static int find_folders(struct reader *reader, const char **path)
{
    char working[PATH_MAX] = "";
    struct slice copy;

    if (!getcwd(working, sizeof working) && reader->source->path[0] != '/')
        return error_from_errno(reader->error, "cannot find the working directory");

    int result = reader_keep(reader, slice_of(strcmp(working, "/") ? working : ""), &copy);
    reader->folder = reader->working_folder = copy.data;
    if (result == 0)
        result = reader_make_absolute(reader, slice_of(reader->source->path), path);
    if (result == 0)
        result = reader_keep(reader, (struct slice){*path, (size_t)(strrchr(*path, '/') - *path)},
                             &copy);
    reader->folder = copy.data;
    return result;
}

static int load(struct reader *reader)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(json_free) cJSON *root = NULL;
    const char *path = NULL;
    int result = reader->route_table ? find_folders(reader, &path) : error_no_memory(reader->error);

    if (result == 0)
        result = reader_read_file(reader, reader->source->path, &text);
    if (result < 0)
        return result;
    result = json_parse(buffer_slice(&text), &root, reader->error);
    if (result == 0)
        result = read_root(reader, root);
    reader->policy->path = path;
    if (result == 0)
        return 0;
    if (reader->place.length)
        error_locate(reader->error, result, "%.*s", SLICE_PRINT(buffer_slice(&reader->place)));
    return error_locate(reader->error, result, "%s", reader->source->path);
}

/* An error quotes the file, and goes to terminals and into JSON. */
static void make_printable(struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    text_append_printable(&text, slice_of(error->text));
    text.length = MIN(text.length, sizeof error->text - 1);
    while (!text_is_utf8(buffer_slice(&text)))
        text.length--;
    error_describe(error, "%.*s", SLICE_PRINT(buffer_slice(&text)));
}

int policy_load(const struct policy_source *source, const struct policy **policy,
                struct error *error)
{
    struct owned_policy *owned = calloc(1, sizeof *owned);

    if (!owned)
        return error_no_memory(error);
    atomic_init(&owned->references, 1);
    owned->route_table = route_table_create(&owned->arena);

    struct reader reader = {.source = source,
                            .policy = &owned->policy,
                            .arena = &owned->arena,
                            .route_table = owned->route_table,
                            .error = error};
    int result = load(&reader);

    buffer_free(&reader.place);
    if (result < 0) {
        make_printable(error);
        policy_release(&owned->policy);
        return result;
    }
    *policy = &owned->policy;
    return 0;
}

const struct policy *policy_retain(const struct policy *policy)
{
    struct owned_policy *owned = CONTAINER_OF(policy, struct owned_policy, policy);

    atomic_fetch_add_explicit(&owned->references, 1, memory_order_relaxed);
    return policy;
}

void policy_release(const struct policy *policy)
{
    struct owned_policy *owned = policy ? CONTAINER_OF(policy, struct owned_policy, policy) : NULL;

    if (!owned || atomic_fetch_sub_explicit(&owned->references, 1, memory_order_acq_rel) > 1)
        return;
    route_table_destroy(owned->route_table);
    arena_free(&owned->arena);
    free(owned);
}

int policy_compare_names(struct slice a, struct slice b)
{
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    for (size_t i = 0; i < a.length; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return ascii_lower(a.data[i]) - ascii_lower(b.data[i]);
    return 0;
}

const struct plan *policy_find_plan(const struct policy *policy, struct slice name)
{
    for (size_t low = 0, high = policy->plan_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = policy_compare_names(name, policy->plans_by_name[middle]->name);

        if (order == 0)
            return policy->plans_by_name[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}
