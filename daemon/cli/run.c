#include "cli/run.h"

#include <unistd.h>

#include "cli/columns.h"
#include "cli/request.h"
#include "cli/template.h"
#include "cli/top.h"

#define ERASE_LINE "\r\x1b[K"

enum { IMPORT_MAX_BYTES = 256 << 20 };

/* Where the items of a paged list go. */
struct listing {
    const char *list;
    void (*take)(struct listing *listing, const cJSON *item);
    const struct view_part *view;
    struct buffer text;
    size_t count;
};

static void print_json(const cJSON *value, const char *end)
{
    char *text = cJSON_PrintUnformatted(value);

    printf("%s%s", text ? text : "", end);
    cJSON_free(text);
}

static int print_reply(const struct command *command, const struct client *client,
                       const cJSON *reply, struct error *error)
{
    static const struct view_part warnings[] = {{"warning: {}\n", .list = "warnings"}, {0}};
    const struct view_part sentence[] = {{.text = command->says}, {0}};
    CLEANUP(buffer_free) struct buffer text = {0};

    if (client->json)
        print_json(reply, "\n");
    else
        view_render(&text, command->view ? command->view : sentence, reply);
    columns_print(buffer_slice(&text), stdout);
    fflush(stdout);

    text.length = 0;
    view_render(&text, warnings, reply);
    columns_print(buffer_slice(&text), stderr);
    return text.failed ? error_no_memory(error) : 0;
}

int run_call(const struct invocation *invocation, struct client *client, struct error *error)
{
    const struct command *command = invocation->command;
    CLEANUP(request_free) struct request request = {0};
    CLEANUP(json_free) cJSON *reply = NULL;
    int result = request_build(invocation, &request, error);
    const struct client_request call = {command->method, request.target.data,
                                        .body = buffer_slice(&request.body.text)};

    if (result == 0)
        result = client_call(client, &call, &reply, error);
    return result == 0 ? print_reply(command, client, reply, error) : result;
}

static int read_pages(const struct command *command, struct client *client, struct listing *listing,
                      struct error *error)
{
    CLEANUP(buffer_free) struct buffer target = {0};
    const char *cursor = NULL;
    CLEANUP(json_free) cJSON *page = NULL;

    do {
        const cJSON *item;

        target.length = 0;
        buffer_printf(&target, "%s?page_size=10000", command->path);
        if (cursor)
            request_add_parameter(&target, "cursor", slice_of(cursor));
        cJSON_Delete(page);
        page = NULL;

        const struct client_request call = {"GET", .target = buffer_string(&target)};
        int result =
            call.target ? client_call(client, &call, &page, error) : error_no_memory(error);
        if (result != 0)
            return result;
        cJSON_ArrayForEach (item, cJSON_GetObjectItem(page, listing->list)) {
            listing->take(listing, item);
            listing->count++;
        }
        cursor = cJSON_GetStringValue(cJSON_GetObjectItem(page, "next"));
    } while (cursor && !ferror(stdout));
    return 0;
}

static void take_row(struct listing *listing, const cJSON *item)
{
    if (listing->count == 0)
        buffer_append(&listing->text, slice_of(listing->view->heading));
    template_expand(&listing->text, listing->view->text, item);
}

static void take_element(struct listing *listing, const cJSON *item)
{
    if (listing->count == 0)
        printf("{\"%s\":[", listing->list);
    else
        putchar(',');
    print_json(item, "");
}

static void take_line(UNUSED struct listing *listing, const cJSON *item)
{
    print_json(item, "\n");
}

int run_list(const struct invocation *invocation, struct client *client, struct error *error)
{
    const struct view_part *view = invocation->command->view;
    struct listing listing = {view->list, client->json ? take_element : take_row, .view = view};
    int result = read_pages(invocation->command, client, &listing, error);

    if (listing.text.failed)
        result = error_no_memory(error);
    if (result == 0 && !client->json)
        columns_print(listing.count ? buffer_slice(&listing.text) : slice_of(view->empty), stdout);
    else if (result == 0 && listing.count == 0)
        printf("{\"%s\":[]}\n", view->list);
    else if (result == 0)
        puts("]}");
    buffer_free(&listing.text);
    return result;
}

int run_export(const struct invocation *invocation, struct client *client, struct error *error)
{
    struct listing listing = {"accounts", .take = take_line};

    return read_pages(invocation->command, client, &listing, error);
}

static void show_progress(const cJSON *progress)
{
    const char *step = cJSON_GetStringValue(cJSON_GetObjectItem(progress, "step"));
    double done = cJSON_GetNumberValue(cJSON_GetObjectItem(progress, "done"));
    double total = cJSON_GetNumberValue(cJSON_GetObjectItem(progress, "total"));

    if (step && total > 0 && isatty(STDERR_FILENO))
        fprintf(stderr, ERASE_LINE "%s: %.0f%%", step, 100 * done / total);
}

int run_import(const struct invocation *invocation, struct client *client, struct error *error)
{
    const struct command *command = invocation->command;
    const char *path = invocation->operands[0];
    CLEANUP(request_free) struct request request = {0};
    CLEANUP(buffer_free) struct buffer contents = {0};
    CLEANUP(json_free) cJSON *reply = NULL;
    int result = request_build(invocation, &request, error);

    if (result == 0)
        result = request_read_file(path, IMPORT_MAX_BYTES, &contents, error);
    if (result != 0)
        return result;

    const struct client_request call = {command->method, request.target.data,
                                        buffer_slice(&contents), show_progress};
    result = client_call(client, &call, &reply, error);
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
    if (result != 0)
        return error_locate(error, result, "%s", strcmp(path, "-") ? path : "standard input");
    return print_reply(command, client, reply, error);
}

int run_top(UNUSED const struct invocation *invocation, struct client *client, struct error *error)
{
    return top_run(client, error);
}
