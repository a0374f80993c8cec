#include "gate/problem.h"

#define ROW(id, name, status, title, code, message, closes)                                        \
    [PROBLEM_##id] = {                                                                             \
        name, SLICE_INIT(title), SLICE_INIT(code), SLICE_INIT(message), status, closes,            \
    }

static const struct problem_description descriptions[PROBLEM_COUNT] = {
    ROW(NONE, "none", 0, "", "", "", false),
    ROW(OVER_LIMIT, "over_limit", 429, "Too Many Requests", "rate_limit_exceeded",
        "Rate limit of {limit} exceeded.", false),
    ROW(REJECTIONS, "rejections", 429, "Too Many Requests", "rate_limit_exceeded",
        "Too many requests from this address were rejected.", false),
    ROW(BANNED, "banned", 429, "Too Many Requests", "address_banned", "This address is banned.",
        false),
    ROW(UNAUTHORIZED, "unauthorized", 401, "Unauthorized", "unauthorized",
        "A valid API key is required.", false),
    ROW(WRONG_PLAN, "wrong_plan", 403, "Forbidden", "api_access_not_available_on_current_plan",
        "Your plan does not include this API.", false),
    ROW(AMBIGUOUS_TARGET, "ambiguous_target", 400, "Bad Request", "ambiguous_path",
        "Servers disagree on what this path means. Send it without dot segments or backslashes.",
        false),
    ROW(TWO_KEYS, "two_keys", 400, "Bad Request", "conflicting_api_keys",
        "The request carries two different API keys.", false),
    ROW(UNTRUSTED_PROXY, "untrusted_proxy", 403, "Forbidden", "untrusted_proxy",
        "This listener answers only trusted_proxies.", true),
    ROW(NEEDS_HTTPS, "needs_https", 308, "Permanent Redirect", "https_required",
        "Repeat the request over HTTPS.", false),
    ROW(LIMITER_UNAVAILABLE, "limiter_unavailable", 503, "Service Unavailable",
        "limiter_unavailable", "The request cannot be checked at the moment.", false),
    ROW(INCOMPLETE_CALL, "incomplete_call", 400, "Bad Request", "incomplete_forward_auth",
        "Send X-Forwarded-Method and X-Forwarded-Uri once each, and X-Forwarded-Host at most once.",
        false),
    ROW(MALFORMED, "malformed", 400, "Bad Request", "malformed_request",
        "The request is not valid HTTP.", true),
    ROW(SLOW_REQUEST, "slow_request", 408, "Request Timeout", "request_timeout",
        "The request took too long to arrive.", true),
    ROW(BODY_TOO_LARGE, "body_too_large", 413, "Content Too Large", "body_too_large",
        "The request's body is too large.", true),
    ROW(TARGET_TOO_LONG, "target_too_long", 414, "URI Too Long", "uri_too_long",
        "The request's path and query are too long.", true),
    ROW(EXPECTATION, "expectation", 417, "Expectation Failed", "expectation_failed",
        "The only expectation supported is 100-continue.", true),
    ROW(HEADERS_TOO_LARGE, "headers_too_large", 431, "Request Header Fields Too Large",
        "headers_too_large", "The request's headers are too large.", true),
    ROW(ADDRESS_CONNECTIONS, "address_connections", 429, "Too Many Requests",
        "too_many_connections", "This address has too many connections open.", true),
    ROW(TOO_MANY_CONNECTIONS, "too_many_connections", 503, "Service Unavailable", "server_busy",
        "The server has too many connections open.", true),
    ROW(UPSTREAM_UNAVAILABLE, "upstream_unavailable", 502, "Bad Gateway", "upstream_unavailable",
        "The service did not answer.", false),
    ROW(UPSTREAM_TIMEOUT, "upstream_timeout", 504, "Gateway Timeout", "upstream_timeout",
        "The service took too long to answer.", false),
};

const struct problem_description *problem_describe(enum problem problem)
{
    return &descriptions[problem];
}
