#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "policy/route.h"
#include "support/configuration.h"

#define GUARD ", 'auth': 'required'"
#define REFUSED "400"
#define NONE "none"

static const char *label_for(const struct policy *policy, const char *method, const char *host,
                             const char *target)
{
    const struct route *route = NULL;

    if (route_find(policy->route_table, slice_of(method), slice_of(host), slice_of(target), &route))
        return REFUSED;
    return route ? route->label.data : NONE;
}

struct request {
    const char *target;
    const char *label;
    const char *method; /* GET if NULL */
    const char *host;
};

static void check(const char *fields, const struct request *rows, size_t count)
{
    const struct policy *policy = configuration_of(fields);

    for (const struct request *row = rows; row < rows + count; row++) {
        const char *label =
            label_for(policy, row->method ? row->method : "GET", row->host, row->target);

        if (strcmp(label, row->label) != 0)
            fail_msg("%.200s took %s, not %s", row->target, label, row->label);
    }
    policy_release(policy);
}

#define CHECK(routes, ...)                                                                         \
    check("'routes': [" routes "]", (const struct request[]){__VA_ARGS__},                         \
          COUNT_OF(((const struct request[]){__VA_ARGS__})))
#define TAKES(sent, ...)                                                                           \
    {                                                                                              \
        .target = (sent), .label = __VA_ARGS__                                                     \
    }

static void every_spelling_of_a_path_finds_its_route(UNUSED void **state)
{
    static const char *const spellings[] = {
        "/api/unlock",     "/api/unlock/",      "//api//unlock",     "/API/Unlock",
        "/api/%75nlock",   "/api/%55nloc%6B",   "/api/unlock?x=1",   "/api/unlock?/../\\%",
        "/api%2Funlock",   "/%2fapi/unlock%2F", "/api/unlock;x=1",   "/api;v=1/unlock",
        "/;/api/unlock",   "/api/unlock%3Bx",   "/api/unlock;x/y",   "/api%2Funlock;x%2Fy",
        "/api;x%2Funlock", "/api/unlock%20",    "/api/%09unlock%0a", "/api/unloc%E2%84%AA",
    };
    /* The catch-all guards nothing, so it must never win. */
    const struct policy *policy =
        configuration_of("'routes': [{'match': '/api/unlock'" GUARD "}, {'match': '/**'}]");

    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_string_equal(label_for(policy, "GET", "", spellings[i]), "/api/unlock");
    assert_string_equal(label_for(policy, "GET", "", "/api/unlocked"), "/**");
    assert_string_equal(label_for(policy, "GET", "", "/api/unlock/x"), "/**");
    policy_release(policy);
}

static void what_servers_read_differently_is_refused_on_any_route(UNUSED void **state)
{
    static const char *const targets[] = {
        "/a/../b", "/a/.",      "/./a",   "/a/%2e%2E/b", "/a/.%2e", "/a%2F..%2Fb", "/a/..;x/b",
        "/..%20/", "/a\\b",     "/a%5cb", "/a%00",       "/a#b",    "/a?b#c",      "/a%",
        "/a%7",    "/a%u0075b", "/a b",   "/a\tb",       "",        "a/b",         "*",
    };
    const struct policy *policy = configuration_of("");

    for (size_t i = 0; i < COUNT_OF(targets); i++)
        assert_string_equal(label_for(policy, "GET", "", targets[i]), REFUSED);
    assert_string_equal(label_for(policy, "GET", "", "/.well-known/.../a..b/%25/%C3%A9"), NONE);
    policy_release(policy);
}

static void a_target_that_could_take_two_guarded_routes_is_refused(UNUSED void **state)
{
    CHECK("{'match': '/a/b'" GUARD "}, {'match': '/*'" GUARD "}", TAKES("/a%2Fb", REFUSED),
          TAKES("/a%2Fc", "/*"), TAKES("/a;x", "/*"));
}

static void an_escape_cannot_borrow_an_open_route(UNUSED void **state)
{
    CHECK("{'match': ['/open', '/docs/**']}, {'match': '/**'" GUARD "}", TAKES("/open", "/open"),
          TAKES("/open;x", "/**"), TAKES("/open%20", "/**"), TAKES("/docs%2Fx", "/**"),
          TAKES("/docs/a%2Fb", "/open"));
}

static void a_star_is_one_segment_and_two_are_the_rest(UNUSED void **state)
{
    CHECK("{'match': '/a/*'}, {'match': '/a/b'}, {'match': '/v1/**'}, {'match': '/%2A'},"
          "{'match': '/'}",
          TAKES("/a/b", "/a/*"), TAKES("/a/", NONE), TAKES("/a/b/c", NONE), TAKES("/v1", "/v1/**"),
          TAKES("/v1/a/b", "/v1/**"), TAKES("/v10", NONE), TAKES("/*", "/%2A"), TAKES("/?a", "/"),
          TAKES("*", "/", .method = "OPTIONS"));
}

static void head_counts_as_get(UNUSED void **state)
{
    CHECK("{'match': 'HEAD /h'}, {'match': 'GET /*'}, {'match': 'POST /*'}",
          TAKES("/a", "GET /*", .method = "HEAD"), TAKES("/a", "POST /*", .method = "post"),
          TAKES("/a", NONE, .method = "PUT"), TAKES("/h", "GET /*"),
          TAKES("/h", "HEAD /h", .method = "HEAD"));
}

static void a_host_matches_whatever_its_case_port_or_trailing_dot(UNUSED void **state)
{
    CHECK("{'match': '/', 'host': 'a.example'}, {'match': '/', 'host': '[::1]'}",
          TAKES("/", "a.example/", .host = "A.Example.:8443"),
          TAKES("/", "a.example/", .host = "a.example:"), TAKES("/", "[::1]/", .host = "[::1]:80"),
          TAKES("/", NONE, .host = "aa.example"), TAKES("/", NONE, .host = ""),
          TAKES("/", REFUSED, .host = "b@a.example"), TAKES("/", REFUSED, .host = "%61.example"),
          TAKES("/", REFUSED, .host = "b:1@a.example"), TAKES("/", REFUSED, .host = "[::1"));
}

static void no_spelling_of_a_query_escapes_its_route(UNUSED void **state)
{
    static const char *const spellings[] = {
        "/?do_it=make",           "/?x&do%5Fit=%6Dake&",    "/?DO_IT=Make",
        "/?do_it=make&do_it=see", "/?do_it=see&do_it=make", "/?do_it=see&do_it=make&do_it=see",
        "/?x=1;do_it=make",       "/?do_it=make;x",         "/?+do.it[]=make+",
        "/?do_it=make%00x",
    };
    const struct policy *policy =
        configuration_of("'routes': [{'match': '/', 'query': {'do_it': 'see'}},"
                         "{'match': '/', 'query': {'do_it': 'make'}" GUARD "}]");

    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_string_equal(label_for(policy, "GET", "", spellings[i]), "/?do_it=make");
    assert_string_equal(label_for(policy, "GET", "", "/?do_it=maker&xdo_it=make"), NONE);
    policy_release(policy);
}

static void a_repeated_parameter_cannot_borrow_another_route(UNUSED void **state)
{
    CHECK("{'match': '/', 'query': {'a': 'open'}}, {'match': '/', 'query': {'a': 'x'}" GUARD "},"
          "{'match': '/'" GUARD "}",
          TAKES("/?a=open&a=open", "/?a=open"), TAKES("/?a=open&a=other", "/"),
          TAKES("/?a=x&a=other", REFUSED), TAKES("/?a=x&b=1&b=2", "/?a=x"));
}

static void query_next_walks_the_values_of_one_name(UNUSED void **state)
{
    struct slice query = SLICE("keys=0&k%65y=a+%2Bb%&x=1&key");
    struct slice value = {0};
    char decoded[16];

    assert_true(query_next(&query, SLICE("key"), &value));
    assert_true(slice_equal(query_decode(value, decoded), SLICE("a +b%")));
    assert_true(query_next(&query, SLICE("key"), &value));
    assert_int_equal(value.length, 0);
    assert_false(query_next(&query, SLICE("key"), &value));
}

static const char *repeat(struct buffer *text, const char *start, const char *part, size_t count,
                          const char *end)
{
    text->length = 0;
    buffer_append(text, slice_of(start));
    while (count--)
        buffer_append(text, slice_of(part));
    buffer_append(text, slice_of(end));
    return buffer_string(text);
}

static void padding_hides_nothing(UNUSED void **state)
{
    static const struct {
        const char *start, *part, *end, *label;
    } rows[] = {
        {"/a", "/", "b", "/a/b"},         {"/a/b", "%20", "", "/a/b"},
        {"/a/", "%20", "b", "/a/b"},      {"/a/b", "%62", "", NONE},
        {"/v1", "/x", "", "/v1/**"},      {"/v1", "/x", "/%2e%2e", REFUSED},
        {"/q?", "x=1&", "a=1", "/q?a=1"}, {"/v1/", "%2F;%20x", "", REFUSED},
    };
    CLEANUP(buffer_free) struct buffer text = {0};
    const struct policy *policy = configuration_of(
        "'routes': [{'match': '/a/b'}, {'match': '/v1/**'}, {'match': '/q', 'query': {'a': '1'}}]");

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *target = repeat(&text, rows[i].start, rows[i].part, 2000, rows[i].end);

        assert_string_equal(label_for(policy, "GET", "", target), rows[i].label);
    }
    policy_release(policy);
}

/* The model has one-letter words. In a pattern 0 is "any", '*' one segment and '+' the rest. */
struct shape {
    int method;
    char host;
    char path[6];
    char values[2]; /* of the parameters p and q */
};

static const char *const model_methods[] = {"", "GET", "POST", "HEAD"};

static unsigned pick(unsigned *seed, size_t count)
{
    return (unsigned)rand_r(seed) % (unsigned)count;
}

static struct shape draw_shape(unsigned *seed, bool is_pattern)
{
    struct shape shape = {
        .method = (int)(is_pattern ? pick(seed, 4) * pick(seed, 2) : 1 + pick(seed, 3)),
        .host = "gh\0\0\0"[pick(seed, is_pattern ? 5 : 3)],
        .values = {"12\0\0\0\0"[pick(seed, is_pattern ? 6 : 3)],
                   "12\0\0\0\0"[pick(seed, is_pattern ? 6 : 3)]},
    };
    size_t length = pick(seed, 5);

    for (size_t i = 0; i < length; i++)
        shape.path[i] = (is_pattern ? "ab*" : "abc")[pick(seed, 3)];
    if (is_pattern && pick(seed, 4) == 0)
        shape.path[length] = '+';
    return shape;
}

static bool model_matches(const struct shape *pattern, const struct shape *request)
{
    const char *wanted = pattern->path;
    const char *sent = request->path;

    while (*sent && (*wanted == *sent || *wanted == '*')) {
        wanted++;
        sent++;
    }
    return (*wanted == '+' || (!*wanted && !*sent)) &&
           (!pattern->method || pattern->method == request->method ||
            (pattern->method == 1 && request->method == 3)) &&
           (!pattern->host || pattern->host == request->host) &&
           (!pattern->values[0] || pattern->values[0] == request->values[0]) &&
           (!pattern->values[1] || pattern->values[1] == request->values[1]);
}

static void write_route(struct buffer *text, const struct shape *shape)
{
    buffer_printf(text, "{'match': '%s /", model_methods[shape->method]);
    for (const char *segment = shape->path; *segment; segment++)
        buffer_printf(text, "%.*s/", 1 + (*segment == '+'), *segment == '+' ? "**" : segment);
    buffer_append(text, SLICE("', 'query': {"));
    for (int i = 0; i < 2; i++)
        if (shape->values[i])
            buffer_printf(text, "%s'%c': '%c'", i && shape->values[0] ? "," : "", 'p' + i,
                          shape->values[i]);
    buffer_append(text, SLICE("}"));
    if (shape->host)
        buffer_printf(text, ", 'host': '%c'", shape->host);
    buffer_append(text, SLICE("}"));
}

static void write_target(struct buffer *text, const struct shape *shape, unsigned *seed)
{
    buffer_append(text, SLICE("/"));
    for (const char *segment = shape->path; *segment; segment++) {
        int letter = pick(seed, 2) ? *segment : *segment - 'a' + 'A';

        if (pick(seed, 2))
            buffer_printf(text, "%c", letter);
        else
            buffer_printf(text, "%%%x", (unsigned)letter);
        buffer_append(text, (struct slice){"//", (segment[1] != 0) + pick(seed, 2)});
    }
    buffer_append(text, SLICE("?x"));
    for (int i = 1; i >= 0; i--)
        if (shape->values[i])
            buffer_printf(text, "&%c=%c", 'p' + i, shape->values[i]);
}

static void compare_with_model(const struct policy *policy, const struct shape *patterns,
                               unsigned *seed)
{
    CLEANUP(buffer_free) struct buffer target = {0};
    struct shape request = draw_shape(seed, false);
    size_t first = 0;

    while (first < policy->route_count && !model_matches(&patterns[first], &request))
        first++;
    write_target(&target, &request, seed);
    assert_string_equal(label_for(policy, model_methods[request.method], (char[]){request.host, 0},
                                  buffer_string(&target)),
                        first < policy->route_count ? policy->routes[first].label.data : NONE);
}

static void the_index_agrees_with_trying_each_route_in_turn(UNUSED void **state)
{
    unsigned seed = 1;

    for (int round = 0; round < 150; round++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        struct shape patterns[60];
        size_t count = 1 + pick(&seed, COUNT_OF(patterns));

        for (size_t i = 0; i < count; i++) {
            patterns[i] = draw_shape(&seed, true);
            buffer_append(&text, i ? SLICE(",") : SLICE("'routes': ["));
            write_route(&text, &patterns[i]);
        }
        buffer_append(&text, SLICE("]"));

        const struct policy *policy = configuration_of(buffer_string(&text));
        for (int i = 0; i < 150; i++)
            compare_with_model(policy, patterns, &seed);
        policy_release(policy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_path_finds_its_route),
        cmocka_unit_test(what_servers_read_differently_is_refused_on_any_route),
        cmocka_unit_test(a_target_that_could_take_two_guarded_routes_is_refused),
        cmocka_unit_test(an_escape_cannot_borrow_an_open_route),
        cmocka_unit_test(a_star_is_one_segment_and_two_are_the_rest),
        cmocka_unit_test(head_counts_as_get),
        cmocka_unit_test(a_host_matches_whatever_its_case_port_or_trailing_dot),
        cmocka_unit_test(no_spelling_of_a_query_escapes_its_route),
        cmocka_unit_test(a_repeated_parameter_cannot_borrow_another_route),
        cmocka_unit_test(query_next_walks_the_values_of_one_name),
        cmocka_unit_test(padding_hides_nothing),
        cmocka_unit_test(the_index_agrees_with_trying_each_route_in_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
