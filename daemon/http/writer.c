#include "http/writer.h"

#define WEBSOCKET_LINES SLICE("Connection: Upgrade\r\nUpgrade: websocket\r\n")

/* Room for a start line's fixed parts, and for the headers that this file adds. */
enum { OWN_BYTES = 256 };

static char *put(char *at, struct slice text)
{
    return text.length ? mempcpy(at, text.data, text.length) : at;
}

static size_t size_of(struct header_list headers)
{
    size_t size = 0;

    for (size_t i = 0; i < headers.count; i++)
        size += headers.items[i].name.length + headers.items[i].value.length + 4;
    return size;
}

static char *put_header(char *at, struct slice name, struct slice value)
{
    return put(put(put(put(at, name), SLICE(": ")), value), SLICE("\r\n"));
}

static char *put_headers(char *at, struct header_list headers)
{
    for (size_t i = 0; i < headers.count; i++)
        at = put_header(at, headers.items[i].name, headers.items[i].value);
    return at;
}

static char *put_length(char *at, int64_t body_length, bool chunked)
{
    char digits[NUMBER_TEXT_MAX];

    if (body_length >= 0)
        return put_header(at, SLICE("Content-Length"),
                          number_format((uint64_t)body_length, digits));
    return chunked ? put(at, SLICE("Transfer-Encoding: chunked\r\n")) : at;
}

static void end_section(struct buffer *output, char *at)
{
    output->length = (size_t)(put(at, SLICE("\r\n")) - output->data);
}

void writer_put_request(struct buffer *output, const struct http_request *request)
{
    char *at = buffer_reserve(output, OWN_BYTES + request->method.length + request->target.length +
                                          request->host.length + size_of(request->headers));
    if (!at)
        return;

    at = put(put(put(at, request->method), SLICE(" ")), request->target);
    at = put_header(put(at, SLICE(" HTTP/1.1\r\n")), SLICE("Host"), request->host);
    at = put_headers(at, request->headers);
    at = put_length(at, request->body_length, request->body_length == HTTP_UNKNOWN_LENGTH);
    end_section(output, request->websocket ? put(at, WEBSOCKET_LINES) : at);
}

/* The reasons of the statuses that Sluice sends itself. */
static struct slice usual_reason(unsigned status)
{
    static const struct {
        unsigned status;
        struct slice reason;
    } reasons[] = {
        {429, SLICE_INIT("Too Many Requests")},
        {200, SLICE_INIT("OK")},
        {308, SLICE_INIT("Permanent Redirect")},
        {400, SLICE_INIT("Bad Request")},
        {401, SLICE_INIT("Unauthorized")},
        {403, SLICE_INIT("Forbidden")},
        {404, SLICE_INIT("Not Found")},
        {405, SLICE_INIT("Method Not Allowed")},
        {408, SLICE_INIT("Request Timeout")},
        {409, SLICE_INIT("Conflict")},
        {413, SLICE_INIT("Content Too Large")},
        {414, SLICE_INIT("URI Too Long")},
        {417, SLICE_INIT("Expectation Failed")},
        {431, SLICE_INIT("Request Header Fields Too Large")},
        {500, SLICE_INIT("Internal Server Error")},
        {502, SLICE_INIT("Bad Gateway")},
        {503, SLICE_INIT("Service Unavailable")},
        {504, SLICE_INIT("Gateway Timeout")},
    };

    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return (struct slice){0};
}

void writer_put_response(struct buffer *output, const struct http_response *response, bool chunked,
                         struct slice framing)
{
    struct slice reason =
        response->reason.length ? response->reason : usual_reason(response->status);
    char digits[NUMBER_TEXT_MAX];
    char *at = buffer_reserve(output, OWN_BYTES + reason.length + framing.length +
                                          size_of(response->headers));
    if (!at)
        return;

    at = put(put(at, SLICE("HTTP/1.1 ")), number_format(response->status, digits));
    at = put(put(put(at, SLICE(" ")), reason), SLICE("\r\n"));
    if (!header_find(response->headers, HEADER_DATE))
        at = put_header(at, SLICE("Date"), http_date());
    at = put_headers(at, response->headers);
    if (response->status == 101)
        at = put(at, WEBSOCKET_LINES);
    else
        at = put(put_length(at, response->body_length, chunked), framing);
    end_section(output, at);
}

void writer_put_body(struct stream *stream, bool chunked, struct slice bytes)
{
    if (bytes.length == 0)
        return;
    if (chunked) {
        char size[2 * sizeof bytes.length + 2];
        char *first = size + sizeof size - 2;

        put(first, SLICE("\r\n"));
        for (size_t rest = bytes.length; rest; rest >>= 4)
            *--first = "0123456789abcdef"[rest & 15];
        stream_write(stream, (struct slice){first, (size_t)(size + sizeof size - first)});
    }
    stream_write(stream, bytes);
    if (chunked)
        stream_write(stream, SLICE("\r\n"));
}

void writer_put_last_chunk(struct buffer *output, struct header_list trailers)
{
    char *at = buffer_reserve(output, OWN_BYTES + size_of(trailers));

    if (at)
        end_section(output, put_headers(put(at, SLICE("0\r\n")), trailers));
}
