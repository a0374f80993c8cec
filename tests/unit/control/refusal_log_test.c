#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/monitor/refusal_log.h"
#include "support/verdicts.h"

static const struct policy POLICY = {.ipv6_prefix = 64};

static char folder[32];
static char path[64];
static struct reactor *reactor;
static struct refusal_log *refusals;
static struct error error;
static struct buffer written;

static int set_up(UNUSED void **state)
{
    snprintf(folder, sizeof folder, "/tmp/sluice-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/refusals", folder);
    assert_int_equal(reactor_create(&reactor, &error), 0);
    refusals = refusal_log_create(reactor, 1);
    return refusal_log_open(refusals, path, &error);
}

static int tear_down(UNUSED void **state)
{
    refusal_log_destroy(refusals);
    reactor_destroy(reactor);
    buffer_free(&written);
    unlink(path);
    return rmdir(folder);
}

static void refuse(uint32_t client, unsigned times)
{
    struct verdict verdict = verdict_from(&POLICY, client, PROBLEM_OVER_LIMIT);

    while (times--)
        refusal_log_note(refusals, 0, &verdict);
}

static void end_second(void)
{
    if (refusals)
        refusal_log_advance(refusals);
    while (reactor->loop.active_reqs.count)
        uv_run(&reactor->loop, UV_RUN_ONCE);
}

/* Ends the second, and counts the lines of the file that hold `text`. Each must be JSON. */
static size_t lines_with(const char *text)
{
    size_t count = 0;

    end_second();
    written.length = 0;
    assert_int_equal(buffer_read_file(&written, open(path, O_RDONLY), 16 << 20), 0);
    for (struct slice rest = buffer_slice(&written); rest.length;) {
        struct slice line = slice_cut(&rest, '\n');
        CLEANUP(json_free) cJSON *value = NULL;

        assert_int_equal(json_parse(line, &value, &error), 0);
        count += memmem(line.data, line.length, text, strlen(text)) != NULL;
    }
    return count;
}

static void lines_past_the_bound_are_counted_and_the_next_second_starts_afresh(UNUSED void **state)
{
    for (uint32_t client = 0; client < 5000; client++)
        refuse(client, 1);
    assert_int_equal(lines_with("request_id"), 1000);
    assert_int_equal(lines_with("\"skipped\":4000}"), 1);

    refuse(1, 3);
    assert_int_equal(lines_with("request_id"), 1003);
    assert_int_equal(lines_with("skipped"), 1);
    assert_int_equal(refusal_log_skipped(refusals), 4000);
}

/* Of two quiet addresses, one may share the loud one's slot, once in thousands of runs. */
static void an_address_that_hammers_crowds_out_no_other(UNUSED void **state)
{
    refuse(1, 10000);
    refuse(2, 1);
    refuse(3, 1);

    assert_int_equal(lines_with("\"10.0.0.1\""), 200);
    assert_in_range(lines_with("request_id"), 201, 202);
}

static void no_spelling_of_a_query_reaches_the_log(UNUSED void **state)
{
    static const char *const targets[] = {
        "/v1/links?key=SECRET",     "/v1/links&key=SECRET", "/v1/links;key=SECRET",
        "/v1/links%3Fkey%3DSECRET", "/v1/links#SECRET",     "http://me:SECRET@host/v1/links",
    };
    struct verdict verdict = verdict_from(&POLICY, 1, PROBLEM_UNAUTHORIZED);

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        verdict.target = slice_of(targets[i]);
        refusal_log_note(refusals, 0, &verdict);
    }
    assert_int_equal(lines_with("SECRET"), 0);
    assert_int_equal(lines_with("\"path\":\"/v1/links\""), 5);
}

static void any_bytes_stay_within_one_short_line(UNUSED void **state)
{
    char target[20000] = "/\"\\\n\xff";
    struct verdict verdict = verdict_from(&POLICY, 1, PROBLEM_OVER_LIMIT);

    memset(target + 5, '\033', sizeof target - 5);
    verdict.target = verdict.method = (struct slice){target, sizeof target};
    verdict.account = SLICE("\"}\n{\"skipped\":1");
    refusal_log_note(refusals, 0, &verdict);

    assert_int_equal(lines_with("{"), 1);
    assert_in_range(written.length, 1, 4096);
}

static void a_full_disk_keeps_a_bounded_backlog_and_counts_the_rest(UNUSED void **state)
{
    assert_int_equal(refusal_log_open(refusals, "/dev/full", &error), 0);
    for (int second = 0; second < 120; second++) {
        refuse(1, 200);
        end_second();
    }
    assert_int_equal(refusal_log_open(refusals, path, &error), 0);

    size_t lines = lines_with("request_id");
    assert_in_range(written.length, REFUSAL_LOG_BACKLOG_BYTES / 2, REFUSAL_LOG_BACKLOG_BYTES * 1.1);
    assert_true(refusal_log_skipped(refusals) > 0);
    assert_int_equal(lines + refusal_log_skipped(refusals), 120 * 200);
}

static void a_failed_reopening_keeps_the_file_that_is_open(UNUSED void **state)
{
    assert_int_equal(refusal_log_open(refusals, "/dev/null/refusals", &error), -ENOTDIR);
    assert_non_null(strstr(error.text, "/dev/null/refusals"));
    refuse(1, 1);
    assert_int_equal(lines_with("request_id"), 1);
}

static void links_and_pipes_without_a_reader_are_refused(UNUSED void **state)
{
    unlink(path);
    assert_int_equal(symlink("elsewhere", path), 0);
    assert_int_equal(refusal_log_open(refusals, path, &error), -ELOOP);

    unlink(path);
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_int_equal(refusal_log_open(refusals, path, &error), -ENXIO);
}

static void closing_writes_the_last_lines(UNUSED void **state)
{
    refuse(1, 2);
    refusal_log_advance(refusals);
    refuse(1, 3);
    refusal_log_destroy(refusals);
    refusals = NULL;
    assert_int_equal(lines_with("request_id"), 5);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(lines_past_the_bound_are_counted_and_the_next_second_starts_afresh),
        TEST(an_address_that_hammers_crowds_out_no_other),
        TEST(no_spelling_of_a_query_reaches_the_log),
        TEST(any_bytes_stay_within_one_short_line),
        TEST(a_full_disk_keeps_a_bounded_backlog_and_counts_the_rest),
        TEST(a_failed_reopening_keeps_the_file_that_is_open),
        TEST(links_and_pipes_without_a_reader_are_refused),
        TEST(closing_writes_the_last_lines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
