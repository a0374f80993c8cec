/* A command line, read against the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* It points into argv. */
struct invocation {
    const char *group;             /* NULL if none was named */
    const struct command *command; /* NULL only with --help or --version */
    const char *operands[OPERANDS_MAX];
    const char *options[OPTION_COUNT]; /* NULL if not given; "true" for a flag */
};

/* A failure is bad usage. `group` and `command` are then set as far as they were understood. */
int invocation_parse(int count, char *const *arguments, struct invocation *invocation,
                     struct error *error);
