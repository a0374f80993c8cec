/* The state folder, which one daemon has at a time. */
#pragma once

#include "base/error.h"

/* Makes the folder and its parents if need be. Returns its descriptor or a negative errno. */
int state_folder_open(const char *path, struct error *error);

/* Returns a descriptor that holds the lock for as long as any copy of it is open, or a negative
 * errno. */
int state_folder_lock(int folder, const char *path, struct error *error);
