#include "control/monitor/refusal_log.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "control/monitor/fields.h"
#include "control/monitor/totals.h"
#include "gate/problem.h"

enum { METHOD_MAX = 32, PATH_SHOWN_MAX = 256, ADDRESS_SLOT_BITS = 12 };

struct scribe {
    /* The worker's alone: what it has logged in `second`, in all and by a hash of the address. */
    alignas(64) uint32_t second;
    uint32_t line_count;
    uint8_t address_lines[1 << ADDRESS_SLOT_BITS];

    _Atomic uint64_t skipped;
    pthread_mutex_t lock; /* the main thread holds it only to take `lines` away */
    struct buffer lines;
};

/* The thread pool's while it is being written. */
struct batch {
    uv_work_t work;
    int descriptor;
    struct buffer text; /* what is still to be written */
    int failure;
};

struct refusal_log {
    struct reactor *reactor;
    atomic_bool is_open;
    _Atomic uint32_t second;
    uint64_t multipliers[2];
    int descriptor;
    struct buffer backlog;
    uint64_t skipped;
    uint64_t skipped_logged;
    struct batch batch;
    bool is_writing;
    bool is_closing;
    unsigned workers;
    struct scribe scribes[];
};

struct refusal_log *refusal_log_create(struct reactor *reactor, unsigned workers)
{
    size_t size = sizeof(struct refusal_log) + workers * sizeof(struct scribe);
    struct refusal_log *log = aligned_alloc(alignof(struct refusal_log), size);

    if (!log)
        return NULL;
    memset(log, 0, size);
    log->reactor = reactor;
    log->descriptor = -1;
    log->workers = workers;
    random_fill(log->multipliers, sizeof log->multipliers);
    for (unsigned i = 0; i < workers; i++)
        pthread_mutex_init(&log->scribes[i].lock, NULL);
    return log;
}

static size_t address_slot(const struct refusal_log *log, const struct verdict *verdict)
{
    struct prefix client = prefix_of_client(&verdict->client, verdict->policy->ipv6_prefix);
    uint64_t halves[2];

    memcpy(halves, &client.address, sizeof halves);
    return (be64toh(halves[0]) * log->multipliers[0] + be64toh(halves[1]) * log->multipliers[1]) >>
           (64 - ADDRESS_SLOT_BITS);
}

static bool take_allowance(const struct refusal_log *log, struct scribe *scribe,
                           const struct verdict *verdict)
{
    uint32_t second = atomic_load_explicit(&log->second, memory_order_relaxed);

    if (scribe->second != second) {
        scribe->second = second;
        scribe->line_count = 0;
        memset(scribe->address_lines, 0, sizeof scribe->address_lines);
    }
    if (scribe->line_count == REFUSAL_LOG_LINES_MAX)
        return false;

    uint8_t *address_lines = &scribe->address_lines[address_slot(log, verdict)];
    if (*address_lines < REFUSAL_LOG_ADDRESS_LINES)
        ++*address_lines;
    else if (scribe->line_count >= REFUSAL_LOG_OPEN_LINES)
        return false;
    scribe->line_count++;
    return true;
}

/* A key may be in the query, or in what a client meant as one and sent with "&", ";" or "%3F". */
static struct slice path_without_keys(struct slice target)
{
    size_t length = 0;

    if (target.length == 0 || target.data[0] != '/')
        return (struct slice){0};
    while (length < MIN(target.length, PATH_SHOWN_MAX) && !strchr("?#&;=%", target.data[length]))
        length++;
    return (struct slice){target.data, length};
}

static void format_line(struct json_writer *json, const struct verdict *verdict)
{
    char address[ADDRESS_TEXT_MAX];

    json_open_object(json, NULL);
    json_put_time(json, "time", clock_wall_us());
    json_put_name(json, "request_id", verdict->request_id);
    if (verdict->problem)
        json_put_number(json, "status", verdict->status);
    else
        json_put_bool(json, "shadow", true);
    json_put_string(json, "reason", problem_describe(verdict_reason(verdict))->name);
    json_put_name(json, "limit", verdict->refuser ? verdict->refuser->name : (struct slice){0});
    if (verdict->retry_after_s > 0)
        json_put_number(json, "retry_after", (uint64_t)verdict->retry_after_s);
    json_put_name(json, "method",
                  (struct slice){verdict->method.data, MIN(verdict->method.length, METHOD_MAX)});
    json_put_name(json, "path", path_without_keys(verdict->target));
    json_put_name(json, "route", verdict->route ? verdict->route->label : (struct slice){0});
    json_put_string(json, "address", address_format(&verdict->client, address));
    json_put_name(json, "account", verdict->account);
    json_put_name(json, "plan", verdict->plan);
    json_put_key_hash(json, "key", verdict->key);
    json_close_object(json);
    buffer_append(&json->text, SLICE("\n"));
}

void refusal_log_note(struct refusal_log *log, unsigned worker, const struct verdict *verdict)
{
    struct scribe *scribe = &log->scribes[worker];

    if (!atomic_load_explicit(&log->is_open, memory_order_relaxed))
        return;
    if (!take_allowance(log, scribe, verdict)) {
        atomic_fetch_add_explicit(&scribe->skipped, 1, memory_order_relaxed);
        return;
    }
    pthread_mutex_lock(&scribe->lock);
    struct json_writer json = {.text = scribe->lines};
    format_line(&json, verdict);
    scribe->lines = json.text;
    pthread_mutex_unlock(&scribe->lock);
}

static uint64_t count_lines(struct slice text)
{
    uint64_t count = 0;

    for (; text.length; count++)
        slice_cut(&text, '\n');
    return count;
}

/* All of the lines or none, so that the file never holds part of one. */
static bool add_to_backlog(struct refusal_log *log, const struct buffer *lines)
{
    if (!lines->data || lines->failed ||
        log->backlog.length + lines->length > REFUSAL_LOG_BACKLOG_BYTES)
        return false;
    buffer_append(&log->backlog, buffer_slice(lines));

    bool added = !log->backlog.failed;
    log->backlog.failed = false;
    return added;
}

static void collect(struct refusal_log *log, struct scribe *scribe)
{
    pthread_mutex_lock(&scribe->lock);
    CLEANUP(buffer_free) struct buffer lines = scribe->lines;
    scribe->lines = (struct buffer){0};
    pthread_mutex_unlock(&scribe->lock);

    log->skipped += atomic_exchange(&scribe->skipped, 0);
    if (!add_to_backlog(log, &lines))
        log->skipped += count_lines(buffer_slice(&lines));
}

static void log_skipped(struct refusal_log *log)
{
    struct json_writer json = {0};

    json_open_object(&json, NULL);
    json_put_time(&json, "time", clock_wall_us());
    json_put_number(&json, "skipped", log->skipped - log->skipped_logged);
    json_close_object(&json);
    buffer_append(&json.text, SLICE("\n"));
    if (add_to_backlog(log, &json.text))
        log->skipped_logged = log->skipped;
    buffer_free(&json.text);
}

/* Whole lines, and few enough that a pipe keeps them apart from other writers' lines. */
static void write_batch(uv_work_t *work)
{
    struct batch *batch = CONTAINER_OF(work, struct batch, work);
    struct slice rest = buffer_slice(&batch->text);

    batch->failure = 0;
    while (rest.length && !batch->failure) {
        const char *end = memrchr(rest.data, '\n', MIN(rest.length, PIPE_BUF));
        ssize_t written =
            write(batch->descriptor, rest.data, end ? (size_t)(end + 1 - rest.data) : rest.length);

        if (written >= 0)
            rest = slice_after(rest, (size_t)written);
        else if (errno != EINTR)
            batch->failure = errno;
    }
    buffer_consume(&batch->text, batch->text.length - rest.length);
}

static void free_log(struct refusal_log *log)
{
    if (log->descriptor >= 0)
        close(log->descriptor);
    buffer_free(&log->backlog);
    buffer_free(&log->batch.text);
    free(log);
}

static void start_writing(struct refusal_log *log);

static void finish_batch(uv_work_t *work, UNUSED int status)
{
    struct refusal_log *log = CONTAINER_OF(work, struct refusal_log, batch.work);

    log->is_writing = false;
    if (log->batch.descriptor != log->descriptor)
        close(log->batch.descriptor);
    if (log->batch.failure)
        log_warning_rarely("cannot write the refusal log: %s", strerror(log->batch.failure));
    else
        start_writing(log);
    if (log->is_closing && !log->is_writing)
        free_log(log);
}

/* What a failed write left over goes first, so a line that was cut short is completed. */
static void start_writing(struct refusal_log *log)
{
    if (log->is_writing || log->descriptor < 0)
        return;
    if (log->batch.text.length == 0) {
        buffer_free(&log->batch.text);
        log->batch.text = log->backlog;
        log->backlog = (struct buffer){0};
    }
    log->batch.descriptor = log->descriptor;
    log->is_writing = log->batch.text.length && uv_queue_work(&log->reactor->loop, &log->batch.work,
                                                              write_batch, finish_batch) == 0;
}

void refusal_log_advance(struct refusal_log *log)
{
    for (unsigned i = 0; i < log->workers; i++)
        collect(log, &log->scribes[i]);
    log->second++;
    if (log->skipped > log->skipped_logged)
        log_skipped(log);
    start_writing(log);
}

/* The first opening is root's, in a folder that the daemon's user may write: so no links. And
 * without O_NONBLOCK, a named pipe that has no reader would hang the daemon. */
static int open_for_appending(const char *path, struct error *error)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
    int descriptor =
        strcmp(path, "-") == 0 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, flags, 0640);

    if (descriptor >= 0)
        return descriptor;
    if (errno == ELOOP)
        return error_set(error, ELOOP,
                         "refusal_log: %s is a symbolic link; name the file, or \"-\" for stderr",
                         path);
    return error_from_errno(error, "refusal_log: cannot open %s", path);
}

static bool is_open_at(const struct refusal_log *log, const char *path)
{
    struct stat ours, named;

    return fstat(log->descriptor, &ours) == 0 && lstat(path, &named) == 0 &&
           ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

int refusal_log_open(struct refusal_log *log, const char *path, struct error *error)
{
    /* Unless it has been rotated, a file that only root can open need not be opened again. */
    if (path && is_open_at(log, path))
        return 0;

    int descriptor = path ? open_for_appending(path, error) : -1;

    if (path && descriptor < 0)
        return descriptor;
    if (log->descriptor >= 0 && !path)
        refusal_log_advance(log);
    if (log->descriptor >= 0 && !(log->is_writing && log->batch.descriptor == log->descriptor))
        close(log->descriptor);
    log->descriptor = descriptor;
    log->is_open = path != NULL;
    return 0;
}

void refusal_log_destroy(struct refusal_log *log)
{
    if (!log)
        return;
    refusal_log_advance(log);
    log->is_closing = true;
    if (!log->is_writing)
        free_log(log);
}

uint64_t refusal_log_skipped(const struct refusal_log *log)
{
    return log->skipped;
}
