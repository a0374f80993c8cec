/* Turns JSON values into a policy's fields, as tables of `struct field` direct.
 *
 * A reader keeps the path of the value in hand, such as "routes[3].limits". A function that fails
 * describes the cause and leaves that path alone, so that policy_load() can name the place. */
#pragma once

#include "base/json.h"
#include "policy/arena.h"
#include "policy/policy.h"

struct reader {
    const struct policy_source *source;
    struct policy *policy;
    struct arena *arena;
    struct route_table *route_table;
    struct upstream_group *upstreams; /* the policy's */
    const char *working_folder;
    const char *folder; /* where relative paths start */
    struct buffer place;
    bool in_secret; /* values are not quoted */
    struct error *error;
};

struct field;

/* Zero or a negative errno. `target` is where the result goes. */
typedef int read_function(struct reader *reader, const cJSON *value, const struct field *field,
                          void *target);

struct field {
    const char *name;
    read_function *read;
    size_t offset;       /* of the target in its struct; 0 hands `read` the whole struct */
    size_t size;         /* of the target, if it is a number */
    const char *example; /* a good value, as JSON */
    bool required;
    uint64_t min; /* of a number, or of a list's length */
    uint64_t max;
    const char *const *words;   /* of a keyword, in the order of its enum, ended by NULL */
    const struct field *fields; /* of an object, ended by one without a name */
};

#define AT(type, member)                                                                           \
    .offset = offsetof(type, member), .size = sizeof(__typeof__(((type *)0)->member))
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

/* Reads `field.fields` in the table's order, so that one may depend on those before it. */
read_function read_object;

read_function read_boolean;
read_function read_number;
read_function read_size; /* bytes, as a number or like "64KB" */
read_function read_duration_ms;
read_function read_duration_s;
read_function read_keyword; /* into an enum */
read_function read_rate;    /* a month is refused unless `field.max` is RATE_MONTH */
read_function read_text;    /* into a slice: trimmed, not empty, at most `field.max` bytes */
read_function read_string;  /* the same into a C string */
read_function read_path;    /* the same, made absolute */

/* Whether the value is this boolean, in any spelling. */
bool value_is(const cJSON *value, bool wanted);

/* The member of this name, in any spelling, or NULL. */
const cJSON *value_member(const cJSON *object, const char *name);

struct list {
    void *items;
    size_t count;
};

/* Reads a list, or one item that stands for a list, into a new array. */
int read_list(struct reader *reader, const cJSON *value, const struct field *field,
              read_function *read_item, size_t item_size, struct list *list);

/* The same for an object whose names the operator chooses. `read_item` finds its own name in
 * `value.string`. */
int read_map(struct reader *reader, const cJSON *value, const struct field *field,
             read_function *read_item, size_t item_size, struct list *list);

/* These fail only for want of memory. The copy belongs to the policy. */
int reader_keep(struct reader *reader, struct slice text, struct slice *copy);
int reader_keep_buffer(struct reader *reader, struct buffer *text, struct slice *copy);
int reader_make_absolute(struct reader *reader, struct slice path, const char **absolute);

/* Appends a file that the configuration names. */
int reader_read_file(struct reader *reader, const char *path, struct buffer *contents);

/* Adds a step to the path, for a fault that is found after its field was read. */
void reader_enter(struct reader *reader, const char *name);

/* Fails with: VALUE is not WHAT; write it like EXAMPLE. */
int reader_refuse(struct reader *reader, const cJSON *value, const struct field *field,
                  const char *what);

/* Fails with: "TYPED" is not WHAT, and the nearest of `names` or else a list of them. */
int reader_refuse_name(struct reader *reader, struct slice typed, const char *what,
                       const char *const *names, size_t count);

/* Notes something that is allowed but can hardly be meant. */
void reader_warn(struct reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
