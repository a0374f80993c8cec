#include "cli/top.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/top_rates.h"
#include "cli/top_terminal.h"
#include "cli/top_view.h"

/* A rate takes two readings, and the first frame should not keep anyone waiting. */
#define FIRST_SPAN_US (500 * US_PER_MS)

/* Replaces `*frame` with a newer one. A failure leaves it. */
static int refresh(struct client *client, cJSON **frame, struct error *error)
{
    struct client_request request = {.method = "GET", .target = "/v1/top"};
    cJSON *now;
    int result = client_call(client, &request, &now, error);

    if (result < 0)
        return result;
    top_add_rates(now, *frame ? *frame : now);
    cJSON_Delete(*frame);
    *frame = now;
    return 0;
}

static int print_frame(const struct client *client, const cJSON *frame, struct error *error)
{
    CLEANUP(buffer_free) struct buffer screen = {0};
    struct top_view view = {.columns = 120, .rows = 56};

    if (client->json) {
        char *text = cJSON_PrintUnformatted(frame);

        if (!text)
            return error_no_memory(error);
        puts(text);
        free(text);
        return 0;
    }
    top_view_draw(&view, frame, &screen);
    if (screen.failed)
        return error_no_memory(error);
    fwrite(screen.data, 1, screen.length, stdout);
    return 0;
}

static void show_frame(struct top_view *view, const cJSON *frame)
{
    CLEANUP(buffer_free) struct buffer screen = {0};

    terminal_measure(&view->columns, &view->rows);
    top_view_draw(view, frame, &screen);
    terminal_show(buffer_slice(&screen));
}

/* A daemon that goes away may be restarting, so the view stays and says so. */
static void watch(struct client *client, cJSON **frame)
{
    struct top_view view = {.is_live = true};
    struct error trouble;
    int64_t due_us = clock_monotonic_us() + US_PER_S;

    terminal_enter();
    top_view_remember(&view, *frame);
    for (;;) {
        show_frame(&view, *frame);

        enum terminal_event event = terminal_wait(due_us);
        if (event == TERMINAL_QUIT)
            break;
        if (event == TERMINAL_TIME_UP) {
            view.trouble = refresh(client, frame, &trouble) < 0 ? trouble.text : NULL;
            top_view_remember(&view, view.trouble ? NULL : *frame);
            due_us = clock_monotonic_us() + US_PER_S;
        }
    }
    terminal_leave();
}

int top_run(struct client *client, struct error *error)
{
    CLEANUP(json_free) cJSON *frame = NULL;
    int result = refresh(client, &frame, error);

    if (result < 0)
        return result;
    usleep(FIRST_SPAN_US);
    result = refresh(client, &frame, error);
    if (result < 0)
        return result;

    setlocale(LC_CTYPE, "C.UTF-8");
    if (client->json || !isatty(STDOUT_FILENO))
        return print_frame(client, frame, error);
    watch(client, &frame);
    return 0;
}
