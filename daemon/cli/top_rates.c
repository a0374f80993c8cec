#include "cli/top_rates.h"

#include <math.h>

static const struct {
    const char *total;
    const char *rate;
} FIGURES[] = {
    {"passed", "passed_per_s"},
    {"refused", "refused_per_s"},
    {"dropped", "dropped_per_s"},
    {"shadowed", "shadowed_per_s"},
};

double top_number(const cJSON *object, const char *name)
{
    const cJSON *member = cJSON_GetObjectItem(object, name);

    return cJSON_IsNumber(member) ? member->valuedouble : 0;
}

/* Without `before`, the counts of `now` are all that happened in the span. */
static void add_rates(cJSON *now, const cJSON *before, double span_s)
{
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        double count = top_number(now, FIGURES[i].total) - top_number(before, FIGURES[i].total);
        double rate = count > 0 && span_s > 0 ? count / span_s : 0;

        if (cJSON_HasObjectItem(now, FIGURES[i].total))
            cJSON_AddNumberToObject(now, FIGURES[i].rate, round(rate * 10) / 10);
    }
}

/* Searches from `start` round to `start`, since rows seldom change places. */
static const cJSON *find_row(const cJSON *rows, const cJSON *start, const cJSON *name)
{
    const cJSON *row = start;

    while (row && name) {
        if (cJSON_Compare(cJSON_GetObjectItem(row, name->string), name, true))
            return row;
        row = row->next ? row->next : rows->child;
        if (row == start)
            break;
    }
    return NULL;
}

static void add_row_rates(cJSON *now, const cJSON *before, const char *list, const char *name,
                          double span_s)
{
    const cJSON *earlier_rows = cJSON_GetObjectItem(before, list);
    const cJSON *start = cJSON_GetArrayItem(earlier_rows, 0);
    const cJSON *rows = cJSON_GetObjectItem(now, list);
    cJSON *row;

    cJSON_ArrayForEach (row, rows) {
        const cJSON *earlier = find_row(earlier_rows, start, cJSON_GetObjectItem(row, name));

        add_rates(row, earlier ? earlier : row, span_s);
        start = earlier ? earlier : start;
    }
}

static void add_window_rates(cJSON *now, const char *list)
{
    const cJSON *rows = cJSON_GetObjectItem(now, list);
    cJSON *row;

    cJSON_ArrayForEach (row, rows)
        add_rates(row, NULL, top_number(now, "window_s"));
}

void top_add_rates(cJSON *now, const cJSON *before)
{
    double span_s = (top_number(now, "clock_ms") - top_number(before, "clock_ms")) / 1000;

    add_rates(cJSON_GetObjectItem(now, "requests"), cJSON_GetObjectItem(before, "requests"),
              span_s);
    add_rates(cJSON_GetObjectItem(now, "kernel"), cJSON_GetObjectItem(before, "kernel"), span_s);
    add_row_rates(now, before, "routes", "route", span_s);
    add_row_rates(now, before, "dropped_sources", "address", span_s);
    add_window_rates(now, "accounts");
    add_window_rates(now, "addresses");
}
