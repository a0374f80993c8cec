#include "main/notify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"

/* The protocol is one datagram, which is too little to link libsystemd for. */
static void notify(const char *state)
{
    struct slice path = slice_of(getenv("NOTIFY_SOCKET"));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    CLEANUP(buffer_free) struct buffer message = {0};

    if (path.length == 0 || !slice_to_string(path, address.sun_path, sizeof address.sun_path))
        return;
    if (address.sun_path[0] == '@')
        address.sun_path[0] = '\0';
    buffer_printf(&message, "%s=1\nMAINPID=%d\nMONOTONIC_USEC=%" PRId64 "\n", state, getpid(),
                  clock_monotonic_us());

    int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return;
    sendto(descriptor, message.data, message.length, MSG_NOSIGNAL,
           (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.length));
    close(descriptor);
}

void notify_ready(void)
{
    notify("READY");
}

void notify_reloading(void)
{
    notify("RELOADING");
}

void notify_stopping(void)
{
    notify("STOPPING");
}
