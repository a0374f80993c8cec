/* Takes each call from the socket through its steps, on the thread pool and the reactor. */
#include "control/control.h"

#include <stdlib.h>

#include "control/api.h"

enum { CONNECTIONS_MAX = 256 };

/* A waiting import holds its whole file. */
static const size_t lane_length_max[LANE_COUNT] = {
    [LANE_READ] = CONNECTIONS_MAX, [LANE_CHANGE] = CONNECTIONS_MAX, [LANE_IMPORT] = 3};

static const struct failure {
    int number;
    unsigned status;
    const char *code;
} failures[] = {
    {EINVAL, 400, "invalid"},  {ENOENT, 404, "not_found"}, {ENOTSUP, 405, "method_not_allowed"},
    {EEXIST, 409, "conflict"}, {EFBIG, 413, "too_large"},  {ENOSPC, 507, "full"},
    {EBUSY, 503, "busy"},      {0, 503, "unavailable"},
};

struct job {
    struct call call;
    struct control *control;
    struct service_call *request;
    const struct api_endpoint *endpoint;
    size_t steps_begun;
    TAILQ_ENTRY(job) link;
    uv_work_t work;
    int result;
};

struct lane {
    TAILQ_HEAD(, job) jobs; /* the first is running */
    size_t length;
};

struct control {
    const struct daemon_view *daemon;
    const struct policy *first_policy;
    struct service *service; /* NULL once it is stopped */
    struct lane lanes[LANE_COUNT];
    struct import_progress progress;
    size_t references; /* one for each job, and one until it is stopped */
};

static void release_control(struct control *control)
{
    if (--control->references > 0)
        return;
    policy_release(control->first_policy);
    free(control);
}

static void answer(struct service_call *request, unsigned status, struct slice body)
{
    const struct header type = HEADER("Content-Type", SLICE("application/json"));

    service_answer(request, status, (struct header_list){&type, 1}, body);
}

static void answer_no_memory(struct service_call *request)
{
    answer(request, 503,
           SLICE("{\"error\":{\"code\":\"unavailable\","
                 "\"message\":\"out of memory\"}}\n"));
}

static unsigned write_failure(struct call *call, int result)
{
    const struct failure *failure = failures;

    while (failure->number && failure->number != -result)
        failure++;
    buffer_free(&call->reply.text);
    call->reply = (struct json_writer){0};
    json_open_object(&call->reply, NULL);
    json_open_object(&call->reply, "error");
    json_put_string(&call->reply, "code", failure->code);
    json_put_string(&call->reply, "message", call->error.text);
    json_close_object(&call->reply);
    return failure->status;
}

static unsigned write_success(struct call *call)
{
    json_open_array(&call->reply, "warnings");
    buffer_append(&call->reply.text, buffer_slice(&call->warnings.text));
    json_close_array(&call->reply);
    return 200;
}

static void finish(struct call *call, int result)
{
    struct job *job = CONTAINER_OF(call, struct job, call);
    unsigned status = result == 0 ? write_success(call) : write_failure(call, result);

    json_close_object(&call->reply);
    buffer_append(&call->reply.text, SLICE("\n"));
    if (call->reply.text.failed || call->warnings.text.failed)
        answer_no_memory(job->request);
    else
        answer(job->request, status, buffer_slice(&call->reply.text));

    api_free_call(call);
    release_control(job->control);
    free(job);
}

static void run_steps(struct call *call, int result);

static void run_on_pool(uv_work_t *work)
{
    struct job *job = CONTAINER_OF(work, struct job, work);

    job->result = job->endpoint->steps[job->steps_begun - 1].handler(&job->call);
}

static void leave_lane(uv_work_t *work, UNUSED int status)
{
    struct job *job = CONTAINER_OF(work, struct job, work);
    struct lane *lane = &job->control->lanes[job->endpoint->lane];

    TAILQ_REMOVE(&lane->jobs, job, link);
    if (--lane->length > 0)
        uv_queue_work(work->loop, &TAILQ_FIRST(&lane->jobs)->work, run_on_pool, leave_lane);
    run_steps(&job->call, job->result);
}

static int join_lane(struct job *job)
{
    struct control *control = job->control;
    struct lane *lane = &control->lanes[job->endpoint->lane];

    if (lane->length == lane_length_max[job->endpoint->lane])
        return error_set(&job->call.error, EBUSY,
                         "%zu such commands are under way; try again when they end", lane->length);
    TAILQ_INSERT_TAIL(&lane->jobs, job, link);
    if (lane->length++ == 0)
        uv_queue_work(&control->daemon->reactor->loop, &job->work, run_on_pool, leave_lane);
    return CALL_PENDING;
}

static void run_steps(struct call *call, int result)
{
    struct job *job = CONTAINER_OF(call, struct job, call);

    while (result == 0 && job->endpoint->steps[job->steps_begun].handler) {
        const struct api_step *step = &job->endpoint->steps[job->steps_begun++];

        result = step->blocks ? join_lane(job) : step->handler(call);
    }
    if (result != CALL_PENDING)
        finish(call, result);
}

/* Once the daemon is stopping, what ends a wait may be the closing of the session itself. */
static void resume(struct call *call, int result)
{
    const struct job *job = CONTAINER_OF(call, struct job, call);

    if (result == 0 && !job->control->service)
        result = error_set(&call->error, ESHUTDOWN, "the daemon is stopping");
    run_steps(call, result);
}

static void handle(void *context, struct service_call *request)
{
    struct control *control = context;
    struct job *job = calloc(1, sizeof *job);

    if (!job) {
        answer_no_memory(request);
        return;
    }
    control->references++;
    job->control = control;
    job->request = request;
    job->call = (struct call){
        .daemon = control->daemon,
        .policy = policy_retain(control->daemon->policy),
        .first_policy = control->first_policy,
        .arguments = cJSON_CreateObject(),
        .progress = &control->progress,
        .now_us = store_now_us(control->daemon->session),
        .resume = resume,
    };
    json_open_object(&job->call.reply, NULL);
    run_steps(&job->call, api_read_request(request, &job->call, &job->endpoint));
}

struct control *control_start(const struct daemon_view *daemon, int descriptor)
{
    struct control *control = calloc(1, sizeof *control);
    const struct service_options options = {
        .max_body_bytes = API_UPLOAD_MAX_BYTES,
        .max_connections = CONNECTIONS_MAX,
        .handle = handle,
        .context = control,
    };

    if (!control)
        return NULL;
    control->daemon = daemon;
    control->first_policy = policy_retain(daemon->policy);
    control->references = 1;
    for (size_t i = 0; i < LANE_COUNT; i++)
        TAILQ_INIT(&control->lanes[i].jobs);
    control->service = service_start(daemon->reactor, descriptor, &options);
    if (!control->service) {
        release_control(control);
        return NULL;
    }
    return control;
}

void control_stop(struct control *control)
{
    if (!control)
        return;
    service_stop(control->service);
    control->service = NULL;
    release_control(control);
}
