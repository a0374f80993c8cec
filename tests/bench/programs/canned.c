/* Answers whatever it reads with one reply. It is the upstream, and the floor for a refusal. */
#include <stdio.h>
#include <string.h>

#include "floor.h"

#define REPLY_HEAD_MAX_BYTES 256
#define BODY_PIECE_BYTES (1 << 20)

/* A head and the start of a body. A longer body repeats that start. */
static char reply[REPLY_HEAD_MAX_BYTES + BODY_PIECE_BYTES];
static size_t head_bytes;
static size_t body_bytes;

static size_t piece_of(size_t bytes)
{
    return bytes < BODY_PIECE_BYTES ? bytes : BODY_PIECE_BYTES;
}

static bool send_reply(int client)
{
    if (send(client, reply, head_bytes + piece_of(body_bytes), MSG_NOSIGNAL) < 0)
        return false;
    for (size_t left = body_bytes - piece_of(body_bytes); left; left -= piece_of(left))
        if (send(client, reply + head_bytes, piece_of(left), MSG_NOSIGNAL) < 0)
            return false;
    return true;
}

static void answer(int client)
{
    static char request[FLOOR_READ_BYTES];

    if (recv(client, request, sizeof(request), 0) <= 0 || !send_reply(client))
        close(client);
}

int main(int count, char **arguments)
{
    if (count != 4)
        errx(2, "usage: canned PORT STATUS_LINE BODY_BYTES");
    body_bytes = strtoul(arguments[3], NULL, 10);
    head_bytes = (size_t)snprintf(
        reply, REPLY_HEAD_MAX_BYTES,
        "HTTP/1.1 %.100s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n\r\n", arguments[2],
        body_bytes);
    memset(reply + head_bytes, 'x', piece_of(body_bytes));
    floor_serve(arguments[1], floor_watch, answer);
}
