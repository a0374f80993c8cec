/* Works out which counters a request touches, and under which numbers. */
#pragma once

#include "gate/passage.h"

/* Fills `bill` with the limits of the caller's plan and of the route. False without memory. */
bool charge_draw_up(struct passage *passage);

/* Adds the address's rejections to the end of a bill. */
void charge_add_rejections(const struct passage *passage, struct bill *bill, bool room_only);
