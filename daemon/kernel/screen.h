/* Keeps the screen that tells the program which prefix lengths to try for an address. */
#pragma once

#include "kernel/program.h"

/* `screens` has one for each family. */
void screen_admit(struct list_screen *screens, const struct list_entry *entry);

/* Leaves only what these entries need. Every bit that they need stays set throughout. */
void screen_rebuild(struct list_screen *screens, const struct list_entry *entries, size_t count);
