/* The control API's handlers on an embedded store. Whatever the call, a success is valid JSON and a
 * failure has a message. An input is calls separated by form feeds, each "METHOD TARGET\nBODY". */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/api.h"
#include "control/monitor/activity.h"
#include "fuzz/target.h"
#include "support/configuration.h"

static const char fields[] =
    "'allow': ['192.0.2.128/25'], 'plans': {"
    " 'guest': {'limits': {'links': {'per': 'address', 'kind': 'bucket', 'rate': '1/15s'}}},"
    " 'pro': {'limits': {'links': {'per': 'key', 'kind': 'bucket', 'rate': '5/s', 'burst': 9},"
    "                    'day': {'per': 'account', 'kind': 'fixed', 'rate': '100/day'}}}},"
    "'routes': ["
    " {'match': 'POST /v1/bulk', 'auth': 'required', 'plans': ['pro'], 'cost': 3},"
    " {'match': '/v1/**', 'auth': 'optional'},"
    " {'match': '/create', 'limits': {'create': {'per': 'address', 'kind': 'rolling',"
    "                                            'rate': '2/min'}}}]";

static char folder[] = "/tmp/sluice-fuzz-XXXXXX";
static struct daemon_view view;
static struct gate_memory *memory;

static void require(bool property)
{
    if (!property)
        abort();
}

static int reload(UNUSED void *context, struct buffer *restart_fields, UNUSED struct error *error)
{
    buffer_append(restart_fields, SLICE("listen, workers"));
    return 0;
}

static int apply_overrides(UNUSED void *context, UNUSED struct error *error)
{
    return 0;
}

static int remove_file(const char *path, UNUSED const struct stat *status, UNUSED int type,
                       UNUSED struct FTW *place)
{
    return remove(path);
}

static void tear_down(void)
{
    store_session_close(view.session);
    gate_destroy(view.gate);
    gate_memory_destroy(memory);
    activity_destroy(view.activity);
    reactor_destroy(view.reactor);
    store_close(view.store);
    policy_release(view.policy);
    nftw(folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerInitialize(UNUSED int *count, UNUSED char ***arguments)
{
    const struct store_options options = {mkdtemp(folder), .max_counters = 4096,
                                          .inherited_counters = -1};
    struct error error;

    view = (struct daemon_view){.policy = configuration_of(fields),
                                .workers = 1,
                                .reload = reload,
                                .apply_overrides = apply_overrides};
    require(options.state_dir && reactor_create(&view.reactor, &error) == 0);
    require(store_open(&options, &view.store, &error) == 0 && store_start(view.store, &error) == 0);
    require(store_session_open(view.store, view.reactor, &view.session, &error) == 0);
    require(activity_create(view.reactor, view.policy, 1, &view.activity, &error) == 0);
    memory = gate_memory_create();
    view.gate = gate_create(view.policy, memory, view.session, &(struct gate_hooks){0});
    return atexit(tear_down);
}

static void check_reply(struct call *call)
{
    CLEANUP(json_free) cJSON *reply = NULL;

    json_open_array(&call->reply, "warnings");
    buffer_append(&call->reply.text, buffer_slice(&call->warnings.text));
    json_close_array(&call->reply);
    json_close_object(&call->reply);
    require(json_parse(buffer_slice(&call->reply.text), &reply, &call->error) == 0);
}

/* The embedded store always answers at once, so the steps can run here, one after another. */
static void run_call(struct slice text)
{
    struct import_progress progress = {0};
    struct call call = {&view,
                        policy_retain(view.policy),
                        view.policy,
                        cJSON_CreateObject(),
                        .progress = &progress,
                        .now_us = store_now_us(view.session)};
    struct slice line = slice_cut(&text, '\n');
    struct service_call request = {.method = slice_cut(&line, ' ')};
    const struct api_endpoint *endpoint;

    request.target = line;
    buffer_append(&request.body, text);
    json_open_object(&call.reply, NULL);

    int result = api_read_request(&request, &call, &endpoint);
    for (size_t step = 0; result == 0 && endpoint->steps[step].handler; step++)
        result = endpoint->steps[step].handler(&call);
    if (result == 0)
        check_reply(&call);
    else
        require(result < 0 && call.error.text[0]);

    api_free_call(&call);
    buffer_free(&request.body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (struct slice rest = {(const char *)data, size}; rest.length;)
        run_call(slice_cut(&rest, '\f'));
    return 0;
}
