/* Tells systemd how the daemon is doing, if systemd started it. */
#pragma once

void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);
