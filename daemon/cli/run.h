/* The ways in which a command talks to the daemon and prints what it hears. */
#pragma once

#include "cli/invocation.h"

/* One call. */
int run_call(const struct invocation *invocation, struct client *client, struct error *error);

/* Every page of a list, as one table or one JSON object. */
int run_list(const struct invocation *invocation, struct client *client, struct error *error);

/* Every page of the accounts, as JSON Lines. */
int run_export(const struct invocation *invocation, struct client *client, struct error *error);

/* Sends a file, and shows progress if standard error is a terminal. */
int run_import(const struct invocation *invocation, struct client *client, struct error *error);

int run_top(const struct invocation *invocation, struct client *client, struct error *error);
