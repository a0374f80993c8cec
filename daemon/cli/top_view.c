#include "cli/top_view.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/top_rates.h"

#define PLAIN ""
#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define REVERSE "\033[7m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define MAGENTA "\033[35m"
#define RESET "\033[m"

enum { FIGURE_WIDTH = 10, GUTTER = 2, SIDE_BY_SIDE_COLUMNS = 78, PANEL_ROWS_MAX = 50 };

static const struct gauge {
    const char *layer, *title, *unit, *colour;
    const char *object, *rate;
    const char *needs; /* a total that must be above zero for the gauge to show, or NULL */
} GAUGES[TOP_GAUGES] = {
    {"HTTP", "passed", " req/s", GREEN, "requests", "passed_per_s", NULL},
    {"", "refused", " req/s", YELLOW, "requests", "refused_per_s", NULL},
    {"", "would refuse", " req/s", MAGENTA, "requests", "shadowed_per_s", "shadowed"},
    {"Kernel", "passed", " pkt/s", GREEN, "kernel", "passed_per_s", NULL},
    {"", "dropped", " pkt/s", RED, "kernel", "dropped_per_s", NULL},
    {"", "would drop", " pkt/s", MAGENTA, "kernel", "shadowed_per_s", "shadowed"},
};

struct column {
    const char *title, *member, *colour;
};

#define PASSED_AND_REFUSED                                                                         \
    {                                                                                              \
        {"PASSED/S", "passed_per_s", PLAIN}, {"REFUSED/S", "refused_per_s", YELLOW},               \
    }

/* The last is left out when the daemon works alone. */
static const struct panel {
    const char *list;
    struct column name;
    struct column figures[2];
} PANELS[] = {
    {"accounts", {"ACCOUNT", "account", PLAIN}, PASSED_AND_REFUSED},
    {"addresses", {"ADDRESS", "address", PLAIN}, PASSED_AND_REFUSED},
    {"routes", {"ROUTE", "route", PLAIN}, PASSED_AND_REFUSED},
    {"dropped_sources",
     {"DROPPED SOURCE", "address", PLAIN},
     {{"WHY", "reason", FAINT}, {"PACKETS/S", "dropped_per_s", RED}}},
};

/* Writes the screen, and cuts off what would pass its right or lower edge. */
struct pen {
    const struct top_view *view;
    struct buffer *screen;
    size_t column;
    size_t row;
};

/* The front of `text` that fits in `room` columns. Sets `*width` to what it takes. */
static struct slice fitting(struct slice text, size_t room, size_t *width)
{
    mbstate_t state = {0};
    size_t length = 0;

    for (*width = 0; length < text.length;) {
        wchar_t character;
        size_t bytes = mbrtowc(&character, text.data + length, text.length - length, &state);

        if (bytes == 0 || bytes > text.length)
            break;

        size_t columns = wcwidth(character) < 0 ? 1 : (size_t)wcwidth(character);
        if (*width + columns > room)
            break;
        *width += columns;
        length += bytes;
    }
    return (struct slice){text.data, length};
}

static void put_slice(struct pen *pen, const char *style, struct slice text)
{
    bool is_styled = pen->view->is_live && style[0];
    size_t width;

    text = fitting(text, pen->view->columns - pen->column, &width);
    if (pen->row < pen->view->rows && text.length)
        buffer_printf(pen->screen, "%s%.*s%s", is_styled ? style : "", SLICE_PRINT(text),
                      is_styled ? RESET : "");
    pen->column += width;
}

static void pad_to(struct pen *pen, const char *style, size_t column)
{
    while (pen->column < MIN(column, pen->view->columns))
        put_slice(pen, style, SLICE(" "));
}

/* Any text, made harmless, and shortened if it would pass the column `end`. */
static void put_text(struct pen *pen, const char *style, const char *text, size_t end)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    size_t room = MAX(end, pen->column) - pen->column;
    size_t width;

    text_append_printable(&printable, slice_of(text));
    if (fitting(buffer_slice(&printable), room, &width).length == printable.length) {
        put_slice(pen, style, buffer_slice(&printable));
    } else if (room) {
        put_slice(pen, style, fitting(buffer_slice(&printable), room - 1, &width));
        put_slice(pen, style, SLICE("…"));
    }
}

/* For our own ASCII words and numbers, so that they end at the column `end`. */
static void put_right(struct pen *pen, const char *style, const char *text, size_t end)
{
    pad_to(pen, style, MAX(end, strlen(text)) - strlen(text));
    put_slice(pen, PLAIN, pen->column + strlen(text) > end ? SLICE(" ") : SLICE(""));
    put_text(pen, style, text, end);
}

static void end_line(struct pen *pen)
{
    if (pen->row++ < pen->view->rows)
        buffer_append(pen->screen, SLICE("\n"));
    pen->column = 0;
}

static const char *text_of(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, name));

    return text ? text : "";
}

static void put_rate(struct pen *pen, const char *style, double rate, size_t end)
{
    char text[32];

    if (rate >= 999500)
        snprintf(text, sizeof text, "%.2fM", rate / 1e6);
    else if (rate >= 9999.5)
        snprintf(text, sizeof text, "%.1fk", rate / 1e3);
    else
        snprintf(text, sizeof text, "%.*f", rate > 0 && rate < 9.95, rate);
    put_right(pen, rate > 0 ? style : FAINT, text, end);
}

static void draw_title(struct pen *pen, const cJSON *frame)
{
    CLEANUP(buffer_free) struct buffer facts = {0};
    const cJSON *store = cJSON_GetObjectItem(frame, "store");
    const cJSON *links = cJSON_GetObjectItem(cJSON_GetObjectItem(frame, "kernel"), "interfaces");
    const cJSON *link;
    char uptime[DURATION_TEXT_MAX];
    size_t end = MAX(pen->view->columns, FIGURE_WIDTH) - FIGURE_WIDTH;

    duration_format((int64_t)top_number(frame, "uptime_s") * US_PER_S, uptime);
    buffer_printf(&facts, "  up %s, %.0f connections, %s store", uptime,
                  top_number(frame, "connections"), text_of(store, "kind"));
    cJSON_ArrayForEach (link, links)
        buffer_printf(&facts, ", %s %s", text_of(link, "name"),
                      text_of(link, "mode")[0] ? text_of(link, "mode") : "detached");
    if (!links)
        buffer_append(&facts, SLICE(", no kernel layer"));

    put_text(pen, BOLD, "Sluice", end);
    if (cJSON_IsTrue(cJSON_GetObjectItem(frame, "shadow")))
        put_text(pen, BOLD MAGENTA, "  SHADOW", end);
    if (cJSON_IsFalse(cJSON_GetObjectItem(store, "healthy")))
        put_text(pen, BOLD RED, "  STORE FAILING", end);
    put_text(pen, PLAIN, buffer_string(&facts), end);
    if (pen->view->is_live)
        put_right(pen, FAINT, "q quits", pen->view->columns);
    end_line(pen);
    put_text(pen, BOLD RED, pen->view->trouble, pen->view->columns);
    end_line(pen);
}

static void draw_trail(struct pen *pen, const char *colour, const double *trail)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    size_t first = TOP_TRAIL_MAX - MIN(pen->view->columns - pen->column, TOP_TRAIL_MAX);
    double highest = 1;

    for (size_t i = first; i < TOP_TRAIL_MAX; i++)
        highest = fmax(highest, trail[i]);
    for (size_t i = first; i < TOP_TRAIL_MAX; i++)
        put_slice(pen, colour, slice_of(bars[(size_t)ceil(trail[i] / highest * 7)]));
}

static void draw_gauges(struct pen *pen, const cJSON *frame)
{
    enum { TITLE_COLUMN = 8, RATE_END = 28, TRAIL_COLUMN = 36 };

    for (size_t i = 0; i < TOP_GAUGES; i++) {
        const struct gauge *gauge = &GAUGES[i];
        const cJSON *object = cJSON_GetObjectItem(frame, gauge->object);

        if (!cJSON_IsObject(object) || (gauge->needs && top_number(object, gauge->needs) == 0))
            continue;
        put_slice(pen, BOLD, slice_of(gauge->layer));
        pad_to(pen, PLAIN, TITLE_COLUMN);
        put_slice(pen, PLAIN, slice_of(gauge->title));
        put_rate(pen, gauge->colour, top_number(object, gauge->rate), RATE_END);
        put_slice(pen, FAINT, slice_of(gauge->unit));
        if (pen->view->is_live) {
            pad_to(pen, PLAIN, TRAIL_COLUMN);
            draw_trail(pen, gauge->colour, pen->view->trails[i]);
        }
        end_line(pen);
    }
}

/* A panel's busiest rows, in order. */
struct listing {
    const struct panel *panel;
    const cJSON *rows[PANEL_ROWS_MAX + 1];
    size_t count;
};

static double weight_of(const cJSON *row)
{
    return top_number(row, "passed_per_s") + top_number(row, "refused_per_s") +
           top_number(row, "shadowed_per_s") + top_number(row, "dropped_per_s");
}

static struct listing list_panel(const struct panel *panel, const cJSON *frame)
{
    struct listing listing = {.panel = panel};
    const cJSON *rows = cJSON_GetObjectItem(frame, panel->list);
    const cJSON *row;

    cJSON_ArrayForEach (row, rows) {
        size_t place = listing.count;

        for (; place > 0 && weight_of(listing.rows[place - 1]) < weight_of(row); place--)
            listing.rows[place] = listing.rows[place - 1];
        listing.rows[place] = row;
        listing.count = MIN(listing.count + 1, PANEL_ROWS_MAX);
    }
    return listing;
}

/* Line 0 is the heading. */
static void draw_panel_line(struct pen *pen, const struct listing *listing, size_t line,
                            size_t start, size_t width)
{
    const struct panel *panel = listing->panel;
    size_t figures_width = COUNT_OF(panel->figures) * FIGURE_WIDTH;
    size_t end = start + MAX(width, figures_width + FIGURE_WIDTH) - figures_width;

    if (line > listing->count)
        return;

    const cJSON *row = line ? listing->rows[line - 1] : NULL;
    pad_to(pen, PLAIN, start);
    put_text(pen, row ? PLAIN : REVERSE, row ? text_of(row, panel->name.member) : panel->name.title,
             end);
    for (size_t i = 0; i < COUNT_OF(panel->figures); i++) {
        const struct column *figure = &panel->figures[i];

        end += FIGURE_WIDTH;
        if (!row)
            put_right(pen, REVERSE, figure->title, end);
        else if (text_of(row, figure->member)[0])
            put_right(pen, figure->colour, text_of(row, figure->member), end);
        else
            put_rate(pen, figure->colour, top_number(row, figure->member), end);
    }
}

static void draw_panels(struct pen *pen, const cJSON *frame)
{
    const struct top_view *view = pen->view;
    size_t count = COUNT_OF(PANELS) - !cJSON_IsObject(cJSON_GetObjectItem(frame, "kernel"));
    size_t across = view->columns >= SIDE_BY_SIDE_COLUMNS ? 2 : 1;
    size_t width = (view->columns + GUTTER) / across - GUTTER;

    for (size_t first = 0; first < count; first += across) {
        struct listing listings[2];
        size_t abreast = MIN(across, count - first);
        size_t longest = 0;

        for (size_t i = 0; i < abreast; i++) {
            listings[i] = list_panel(&PANELS[first + i], frame);
            longest = MAX(longest, listings[i].count);
        }

        /* A live panel keeps its height, so that those below do not jump about. */
        size_t height = (MAX(view->rows, pen->row) - pen->row) / howmany(count - first, across);
        for (size_t line = 0; line + 1 < height && (view->is_live || line <= longest); line++) {
            if (line == 0)
                end_line(pen);
            for (size_t i = 0; i < abreast; i++)
                draw_panel_line(pen, &listings[i], line, i * (width + GUTTER), width);
            end_line(pen);
        }
    }
}

void top_view_remember(struct top_view *view, const cJSON *frame)
{
    for (size_t i = 0; i < TOP_GAUGES; i++) {
        double *trail = view->trails[i];

        memmove(trail, trail + 1, (TOP_TRAIL_MAX - 1) * sizeof *trail);
        trail[TOP_TRAIL_MAX - 1] =
            top_number(cJSON_GetObjectItem(frame, GAUGES[i].object), GAUGES[i].rate);
    }
}

void top_view_draw(const struct top_view *view, const cJSON *frame, struct buffer *screen)
{
    struct pen pen = {.view = view, .screen = screen};

    draw_title(&pen, frame);
    draw_gauges(&pen, frame);
    draw_panels(&pen, frame);
}
