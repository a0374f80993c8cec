/* What clients and upstreams are told: styles, errors, CORS, redirects and decide mode. */
#include <stdlib.h>

#include "base/json.h"
#include "gate/problem.h"
#include "support/gate_site.h"

#define FIELDS                                                                                     \
    "'trusted_proxies': ['10.0.0.1'], 'cors': {'origins': ['https://app.example']},"               \
    "'plans': {'guest': {'upstream_headers': {'Link-Life': '60'}, 'limits': {"                     \
    "    'burst': {'per': 'address', 'kind': 'bucket', 'rate': '1/10s', 'burst': 2},"              \
    "    'day': {'per': 'address', 'kind': 'fixed', 'rate': '10000/day'}}},"                       \
    "  'pro': {'upstream_headers': {'Domains': '5'}, 'limits': {"                                  \
    "    'burst': {'per': 'key', 'kind': 'bucket', 'rate': '5/s', 'burst': 9}}}},"                 \
    "'routes': [{'match': '/plain', 'auth': 'optional'},"                                          \
    "  {'match': 'POST /bucket', 'auth': 'optional', 'reply': 'bucket'},"                          \
    "  {'match': '/quota', 'auth': 'optional', 'reply': 'quota'},"                                 \
    "  {'match': '/ietf', 'auth': 'optional', 'reply': 'ietf'},"                                   \
    "  {'match': '/tls/**', 'redirect_https': true},"                                              \
    "  {'match': '/**', 'host': 'api.example', 'auth': 'required'}]"
#define PROXY "10.0.0.1"
#define ORIGIN "Origin: https://app.example"
#define ASKS_FOR_POST ORIGIN, "Access-Control-Request-Method: POST"

static void bucket_style_shows_the_limit_with_least_left(void **state UNUSED)
{
    site_open(FIELDS);
    assert_string_equal(ASK("POST /bucket").headers, "X-RateLimit-Limit: 2\nX-RateLimit-Remaining: "
                                                     "1\nX-RateLimit-Reset: 1763040070\n");
}

static void ietf_style_lists_each_policy(void **state UNUSED)
{
    site_open(FIELDS);
    assert_string_equal(ASK("GET /ietf").headers,
                        "RateLimit-Policy: \"burst\";q=2;w=20, \"day\";q=10000;w=86400\n"
                        "RateLimit: \"burst\";r=1;t=10, \"day\";r=9999;t=38340\n");
    ASK("GET /ietf");

    struct answer refusal = ASK("GET /ietf");
    assert_header(refusal, "Content-Type", "application/problem+json");
    assert_header(refusal, "Retry-After", "10");
    assert_string_equal(
        refusal.body,
        "{\"type\":\"https://iana.org/assignments/http-problem-types#quota-exceeded\","
        "\"title\":\"Too Many Requests\",\"status\":429,"
        "\"detail\":\"Rate limit of 2 exceeded. Try again in 10 seconds.\","
        "\"code\":\"rate_limit_exceeded\",\"request_id\":\"ID\",\"violated-policies\":[\"burst\"]"
        "}");
}

static void other_errors_take_the_routes_shape(void **state UNUSED)
{
    site_open(FIELDS);
    assert_string_equal(ASK("POST /bucket", .key = "bad").body,
                        "{\"error\":{\"code\":\"UNAUTHORIZED\",\"message\":\"A valid API key is "
                        "required.\",\"status\":401}}");
    assert_string_equal(ASK("GET /ietf", .key = "bad").body,
                        "{\"type\":\"about:blank\",\"title\":\"Unauthorized\",\"status\":401,"
                        "\"detail\":\"A valid API key is required.\",\"code\":\"unauthorized\","
                        "\"request_id\":\"ID\"}");
}

static void wrong_plan_shows_zeros_in_each_style(void **state UNUSED)
{
    site_open(FIELDS);
    site_add_key("k", "acme", "retired");
    assert_non_null(
        strstr(ASK("POST /bucket", .key = "k").headers,
               "X-RateLimit-Limit: 0\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 0\n"));
    assert_header(ASK("GET /ietf", .key = "k"), "RateLimit", "\"burst\";r=0;t=0, \"day\";r=0;t=0");
}

static void upstream_failures_keep_the_headers_as_charged(void **state UNUSED)
{
    site_open(FIELDS);

    struct answer gone = ASK("GET /quota", .failure = PROBLEM_UPSTREAM_UNAVAILABLE);
    assert_int_equal(gone.status, 502);
    assert_header(gone, "RateLimit-Remaining-Day", "9999");
    assert_non_null(strstr(gone.body, "\"code\":\"upstream_unavailable\""));

    struct answer late = ASK("POST /bucket", .failure = PROBLEM_UPSTREAM_TIMEOUT);
    assert_int_equal(late.status, 504);
    assert_header(late, "X-RateLimit-Remaining", "0");
    assert_non_null(strstr(late.body, "\"code\":\"UPSTREAM_TIMEOUT\""));
    assert_int_equal(site.observed, 2);
}

static void assert_well_formed(const struct answer *refusal)
{
    CLEANUP(json_free) cJSON *body = NULL;
    struct error error;

    assert_int_equal(json_parse(slice_of(refusal->body), &body, &error), 0);
    assert_header(*refusal, "Cache-Control", "no-store");
    assert_header(*refusal, "X-Request-Id", "ID");
    assert_header(*refusal, "Retry-After", refusal->status == 429 ? "1" : "(none)");
}

static void every_problem_is_json_in_every_style(void **state UNUSED)
{
    static const char *const lines[] = {"GET /plain", "POST /bucket", "GET /quota", "GET /ietf"};

    site_open(FIELDS);
    for (enum problem problem = PROBLEM_NONE + 1; problem < PROBLEM_COUNT; problem++) {
        for (size_t i = 0; i < COUNT_OF(lines); i++) {
            struct inquiry *inquiry = BEGIN(lines[i]);

            gate_fail(inquiry, problem);

            struct answer refusal = site_read(inquiry);
            site_end(inquiry);
            assert_in_range(refusal.status, 308, 504);
            assert_well_formed(&refusal);
        }
        for (enum problem other = PROBLEM_NONE; other < problem; other++)
            assert_string_not_equal(problem_describe(problem)->name, problem_describe(other)->name);
    }
}

static void request_that_was_never_read_can_be_refused(void **state UNUSED)
{
    site_open(FIELDS);

    struct inquiry *inquiry = gate_begin(site.gate);
    gate_fail(inquiry, PROBLEM_HEADERS_TOO_LARGE);

    struct answer refusal = site_read(inquiry);
    gate_end(inquiry);
    assert_int_equal(refusal.status, 431);
    assert_true(refusal.closes);
    assert_int_equal(site.observed, 1);
}

static void configured_code_and_message_stay_text(void **state UNUSED)
{
    site_open("'routes': [{'match': '/', 'reply': 'bucket', 'limits': {'n': {'per': 'all',"
              "'kind': 'fixed', 'rate': '1/min', 'code': 'slow\\'down',"
              "'message': '\\'{limit}\\' \\\\ {x} {{wait}} é\\n'}}}]");
    ASK("GET /");
    assert_string_equal(ASK("GET /").body,
                        "{\"error\":{\"code\":\"SLOW\\\"DOWN\",\"message\":\"\\\"1\\\" \\\\ {x} "
                        "{60} é\",\"status\":429,\"retryAfterSeconds\":60}}");
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void request_ids_differ_within_a_gate_and_between_gates(void **state UNUSED)
{
    static char ids[2000][REQUEST_ID_LENGTH + 1];

    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (i % 1000 == 0) {
            site_close(NULL);
            site_open(FIELDS);
        }
        memcpy(ids[i], ASK("GET /").request_id, sizeof ids[i]);
        assert_int_equal(strspn(ids[i], "0123456789abcdef"), REQUEST_ID_LENGTH);
    }
    qsort(ids, COUNT_OF(ids), sizeof ids[0], compare_ids);
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        assert_string_not_equal(ids[i - 1], ids[i]);
}

static bool admits(bool (*judge)(const struct inquiry *, const struct header *),
                   const struct probe *probe, const char *name)
{
    struct inquiry *inquiry = site_begin(probe);
    struct header header = site_header(name);

    assert_true(gate_ask(inquiry));

    bool admitted = judge(inquiry, &header);
    site_end(inquiry);
    return admitted;
}

static void clients_cannot_speak_for_us_or_for_a_proxy(void **state UNUSED)
{
    static const struct {
        const char *name;
        bool from_client, from_proxy;
    } rows[] = {
        {"Sluice-Plan", false, false},
        {"sluice_account", false, false},
        {"SLUICE-Anything", false, false},
        {"Link-Life", false, false},
        {"link_life", false, false},
        {"Domains", false, false},
        {"X-Request-Id", false, false},
        {"X-Forwarded-For", false, false},
        {"X_Forwarded_For", false, false},
        {"X-Forwarded-Host", false, false},
        {"X-Forwarded-Proto", false, false},
        {"X-Original-URL", false, false},
        {"X_Real_IP", false, false},
        {"X-Real-IP", false, true},
        {"Forwarded", false, true},
        {"X-Forwarded-Port", false, true},
        {"CF-Connecting-IP", false, true},
        {"True-Client-IP", false, true},
        {"Authorization", true, true},
        {"Content-Type", true, true},
        {"X-API-Key", true, true},
        {"Sluiced", true, true},
        {"Link", true, true},
    };

    site_open(FIELDS);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct probe client = {.line = "GET /unrouted"}, proxy = {"GET /unrouted", .from = PROXY};

        if (admits(gate_admits_request_header, &client, rows[i].name) != rows[i].from_client ||
            admits(gate_admits_request_header, &proxy, rows[i].name) != rows[i].from_proxy)
            fail_msg("%s", rows[i].name);
    }
}

static void our_headers_replace_the_upstreams_of_the_same_name(void **state UNUSED)
{
    struct probe bucket = {"POST /bucket", .headers = {ORIGIN}}, plain = {.line = "GET /unrouted"};

    site_open(FIELDS);
    assert_false(admits(gate_admits_response_header, &bucket, "x-ratelimit-remaining"));
    assert_true(admits(gate_admits_response_header, &bucket, "Access-Control-Expose-Headers"));
    assert_true(admits(gate_admits_response_header, &plain, "X-RateLimit-Remaining"));
}

static void allowed_origin_can_read_a_refusal(void **state UNUSED)
{
    site_open(FIELDS);
    PASSES(2, "GET /plain");

    struct answer refusal = ASK("GET /plain", .headers = {ORIGIN});
    assert_header(refusal, "Access-Control-Allow-Origin", "https://app.example");
    assert_header(refusal, "Access-Control-Expose-Headers", "Retry-After, X-Request-Id");
    assert_header(refusal, "Access-Control-Allow-Credentials", "true");
    assert_header(refusal, "Vary", "Origin");
    assert_null(strstr(ASK("GET /plain", .headers = {ORIGIN ".evil"}).headers, "Access-Control"));
}

static void any_origin_is_allowed_without_credentials(void **state UNUSED)
{
    site_open("'cors': {'origins': ['*']}, 'routes': [{'match': '/', 'auth': 'required'}]");
    assert_header(ASK("GET /", .headers = {ORIGIN}), "Access-Control-Allow-Origin", "*");
    assert_header(ASK("GET /", .headers = {ORIGIN}), "Access-Control-Allow-Credentials", "(none)");
}

static void forwarded_response_exposes_our_headers_and_defers_to_the_upstream(void **state UNUSED)
{
    site_open(FIELDS);

    struct answer shared = ASK("POST /bucket", .headers = {ORIGIN});
    assert_header(shared, "Access-Control-Expose-Headers",
                  "X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset");
    assert_header(shared, "Access-Control-Allow-Origin", "https://app.example");
    assert_header(shared, "Access-Control-Allow-Credentials", "(none)");
    assert_header(ASK("POST /bucket", .headers = {ORIGIN},
                      .upstream_header = "access-control-allow-origin: *"),
                  "Access-Control-Allow-Origin", "(none)");
    assert_string_equal(ASK("GET /unrouted", .headers = {ORIGIN}).headers, "");
}

static void preflights_spend_an_allowance_of_their_own(void **state UNUSED)
{
    site_open_example("endpoints");
    for (int i = 0; i < 10; i++) {
        assert_int_equal(ASK("OPTIONS /api/create", .headers = {ASKS_FOR_POST}).status, 200);
        assert_int_equal(ASK("POST /api/create", .headers = {ORIGIN}).status, 200);
    }
    assert_int_equal(ASK("OPTIONS /api/create", .headers = {ASKS_FOR_POST}).status, 429);
    assert_int_equal(PASSES(5, "OPTIONS /api/sweep", .headers = {ASKS_FOR_POST}), 2);
}

static void preflight_needs_no_key_and_gets_the_most_generous_plans_allowance(void **state UNUSED)
{
    struct probe preflight = {"OPTIONS /x", .host = "api.example", .headers = {ASKS_FOR_POST}};

    site_open(FIELDS);
    assert_forwarded(site_ask(&preflight), "Sluice-Plan", "(none)");
    assert_int_equal(site_count_passes(20, &preflight), 8);
    preflight.from = "203.0.113.2";
    assert_int_equal(site_count_passes(20, &preflight), 9);
}

static void options_with_a_body_or_without_both_headers_is_no_preflight(void **state UNUSED)
{
    const struct probe probes[] = {
        {"OPTIONS /x", .host = "api.example", .headers = {ASKS_FOR_POST}, .has_body = true},
        {"OPTIONS /x", .host = "api.example", .headers = {ORIGIN}},
        {"OPTIONS /x", .host = "api.example", .headers = {"Access-Control-Request-Method: POST"}},
        {"POST /x", .host = "api.example", .headers = {ASKS_FOR_POST}},
    };

    site_open(FIELDS);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_int_equal(site_ask(&probes[i]).status, 401);
}

static void plain_http_is_redirected_where_the_route_says(void **state UNUSED)
{
    site_open(FIELDS);

    struct answer answer = ASK("POST /tls/AbC?x=1", .host = "short.example:8080");
    assert_int_equal(answer.status, 308);
    assert_header(answer, "Location", "https://short.example/tls/AbC?x=1");
    assert_header(ASK("GET /tls", .host = "[2001:db8::1]"), "Location",
                  "https://[2001:db8::1]/tls");
    assert_int_equal(ASK("GET /tls", .host = "").status, 400);
    assert_int_equal(ASK("GET /tls", .secure = true).status, 200);
    assert_int_equal(ASK("GET /tls", .headers = {"X-Forwarded-Proto: https"}).status, 308);
    assert_forwarded(ASK("GET /tls", .from = PROXY, .headers = {"X-Forwarded-Proto: https"}),
                     "X-Forwarded-Proto", "https");
}

#define DECIDE(...) ASK("GET /auth", .from = PROXY, .decide = true, .headers = {__VA_ARGS__})
#define ABOUT_BUCKET                                                                               \
    "X-Forwarded-Method: POST", "X-Forwarded-Uri: /bucket?x=1", "X-Forwarded-For: 198.51.100.7"

static void decide_mode_lists_every_upstream_header(void **state UNUSED)
{
    site_open(FIELDS);

    struct answer answer = DECIDE(ABOUT_BUCKET, "X-Forwarded-Host: b.example");
    assert_header(answer, "X-RateLimit-Remaining", "1");
    assert_string_equal(answer.upstream_headers,
                        "Sluice-Account: \nSluice-Plan: guest\nX-Request-Id: ID\n"
                        "X-Forwarded-For: 198.51.100.7\nX-Forwarded-Proto: http\n"
                        "X-Forwarded-Host: b.example\nLink-Life: 60\nDomains: \n");
    assert_int_equal(DECIDE(ABOUT_BUCKET).status, 200);
    assert_header(DECIDE(ABOUT_BUCKET), "Retry-After", "10");
}

static void decide_mode_reads_the_target_from_its_headers_alone(void **state UNUSED)
{
    site_open(FIELDS);
    assert_int_equal(
        DECIDE("X-Forwarded-Method: GET", "X-Forwarded-Uri: /x", "X-Forwarded-Host: api.example")
            .status,
        401);
    assert_int_equal(ASK("GET /x", .host = "api.example", .from = PROXY, .decide = true,
                         .headers = {"X-Forwarded-Method: GET", "X-Forwarded-Uri: /tls"})
                         .status,
                     200);
    assert_int_equal(DECIDE("X-Forwarded-Method: GET").status, 400);
    assert_int_equal(DECIDE("X-Forwarded-Uri: /").status, 400);
    assert_int_equal(DECIDE("X-Forwarded-Uri: /", ABOUT_BUCKET).status, 400);
}

static void decide_mode_answers_only_trusted_proxies_even_in_shadow(void **state UNUSED)
{
    site_open("'shadow': true," FIELDS);
    assert_int_equal(ASK("GET /auth", .decide = true, .headers = {ABOUT_BUCKET}).status, 403);
    assert_header(DECIDE(ABOUT_BUCKET), "X-RateLimit-Remaining", "1");
}

static void redirect_names_our_tls_port_unless_a_proxy_is_in_front(void **state UNUSED)
{
    site_open("'listen': ['127.0.0.1:8080', {'address': '127.0.0.1:8443',"
              "  'tls': [{'cert': 'cert.pem', 'key': 'key.pem'}]}], 'upstream': "
              "['127.0.0.1:3000']," FIELDS);
    assert_header(ASK("GET /tls"), "Location", "https://short.example:8443/tls");
    assert_header(ASK("GET /tls", .from = PROXY), "Location", "https://short.example/tls");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(bucket_style_shows_the_limit_with_least_left),
        GATE_TEST(ietf_style_lists_each_policy),
        GATE_TEST(other_errors_take_the_routes_shape),
        GATE_TEST(wrong_plan_shows_zeros_in_each_style),
        GATE_TEST(upstream_failures_keep_the_headers_as_charged),
        GATE_TEST(every_problem_is_json_in_every_style),
        GATE_TEST(request_that_was_never_read_can_be_refused),
        GATE_TEST(configured_code_and_message_stay_text),
        GATE_TEST(request_ids_differ_within_a_gate_and_between_gates),
        GATE_TEST(clients_cannot_speak_for_us_or_for_a_proxy),
        GATE_TEST(our_headers_replace_the_upstreams_of_the_same_name),
        GATE_TEST(allowed_origin_can_read_a_refusal),
        GATE_TEST(any_origin_is_allowed_without_credentials),
        GATE_TEST(forwarded_response_exposes_our_headers_and_defers_to_the_upstream),
        GATE_TEST(preflights_spend_an_allowance_of_their_own),
        GATE_TEST(preflight_needs_no_key_and_gets_the_most_generous_plans_allowance),
        GATE_TEST(options_with_a_body_or_without_both_headers_is_no_preflight),
        GATE_TEST(plain_http_is_redirected_where_the_route_says),
        GATE_TEST(decide_mode_lists_every_upstream_header),
        GATE_TEST(decide_mode_reads_the_target_from_its_headers_alone),
        GATE_TEST(decide_mode_answers_only_trusted_proxies_even_in_shadow),
        GATE_TEST(redirect_names_our_tls_port_unless_a_proxy_is_in_front),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
