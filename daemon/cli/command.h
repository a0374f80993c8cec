/* The tables of sluicectl's options and commands. Dispatch, help, suggestions, completion and the
 * manual page all come from them. */
#pragma once

#include "cli/client.h"
#include "cli/view.h"

#define DEFAULT_SOCKET "/var/lib/sluice/control.sock"
#define OPERANDS_MAX 2

enum option_id {
    OPTION_ADDRESS,
    OPTION_KEY,
    OPTION_PLAN,
    OPTION_ACCOUNT,
    OPTION_ROUTE,
    OPTION_KERNEL,
    OPTION_RATE,
    OPTION_BURST,
    OPTION_FOR,
    OPTION_REASON,
    OPTION_HOST,
    OPTION_SOCKET, /* this and those below suit every command */
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

#define OPTION_BIT(id) (1U << (id))
#define GLOBAL_OPTIONS (OPTION_BIT(OPTION_COUNT) - OPTION_BIT(OPTION_SOCKET))

struct command_option {
    const char *name;  /* also its name in the API */
    const char *value; /* NULL for a flag */
    const char *help;
};

struct invocation;

struct command {
    const char *group; /* its first word */
    const char *verb;  /* its second, or NULL */
    const char *synopsis;
    const char *summary;
    const char *details;  /* or NULL */
    const char *examples; /* one a line; or NULL */

    const char *operands[OPERANDS_MAX]; /* their names in the API */
    size_t required_operands;
    const char *choices; /* for its operand, separated by spaces; or NULL */
    unsigned one_of;     /* options of which it needs exactly one */
    unsigned any_of;     /* options of which it needs at least one */
    unsigned optional;

    int (*run)(const struct invocation *invocation, struct client *client, struct error *error);
    const char *method;
    const char *path;
    const char *says; /* a template, for a reply that needs no view */
    const struct view_part *view;
};

extern const struct command_option command_options[OPTION_COUNT];
extern const struct command commands[];
extern const size_t command_count;

static inline unsigned command_own_options(const struct command *command)
{
    return command->one_of | command->any_of | command->optional;
}

/* Whether it is the first command of its group, whose commands stand together. */
static inline bool command_opens_group(const struct command *command)
{
    return command == commands || strcmp(command[-1].group, command->group) != 0;
}
