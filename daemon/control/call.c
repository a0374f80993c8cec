#include "control/call.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"

enum { CHOICES_SHOWN_MAX = 12 };

const char *call_argument(const struct call *call, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(call->arguments, name));
}

int call_number(struct call *call, const char *name, uint32_t max, uint32_t *number)
{
    const char *text = call_argument(call, name);
    uint64_t parsed;

    if (!text)
        return 0;
    if (!slice_to_number(slice_of(text), max, &parsed) || parsed == 0)
        return error_set(&call->error, EINVAL, "%s: \"%s\" is not a whole number from 1 to %u",
                         name, text, max);
    *number = (uint32_t)parsed;
    return 0;
}

int call_deadline(struct call *call, int64_t *until_us)
{
    const char *text = call_argument(call, "for");
    int64_t span_us = 0;
    int result = text ? duration_parse(slice_of(text), &span_us, &call->error) : 0;

    *until_us = text ? call->now_us + span_us : STORE_FOREVER;
    return result;
}

int call_page(struct call *call, struct store_page *page)
{
    uint32_t size = PAGE_SIZE_DEFAULT;
    int result = call_number(call, "page_size", PAGE_SIZE_MAX, &size);

    page->page_size = size;
    if (!slice_to_string(slice_of(call_argument(call, "cursor")), page->cursor,
                         sizeof page->cursor))
        return error_set(&call->error, EINVAL, "the cursor is not the `next` of an earlier page");
    return result;
}

void call_warn(struct call *call, const char *format, ...)
{
    struct error warning;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    json_put_string(&call->warnings, NULL, warning.text);
}

void call_put_deadline(struct call *call, int64_t until_us)
{
    if (until_us == STORE_FOREVER) {
        json_put_string(&call->reply, "until", NULL);
        json_put_string(&call->reply, "remaining_s", NULL);
        return;
    }
    int64_t remaining_us = until_us - call->now_us;

    json_put_time(&call->reply, "until", until_us);
    json_put_number(&call->reply, "remaining_s", (uint64_t)clock_ceil_s(MAX(remaining_us, 0)));
}

int call_suggest(struct call *call, int result, const char *typed, const char *const *names,
                 size_t count)
{
    const char *nearest = text_nearest(slice_of(typed), names, count);
    struct error *error = &call->error;

    if (nearest) {
        error_describe(error, "%s; did you mean \"%s\"?", error->text, nearest);
        return result;
    }
    for (size_t i = 0; i < MIN(count, CHOICES_SHOWN_MAX); i++)
        error_describe(error, "%s%s\"%s\"", error->text, i ? ", " : "; it has ", names[i]);
    if (count > CHOICES_SHOWN_MAX)
        error_describe(error, "%s and %zu more", error->text, count - CHOICES_SHOWN_MAX);
    return result;
}
