/* HTTP/1 requests and responses. However the bytes are split over reads they mean the same, and a
 * message that we accept and write again is read back as one message with the same body. */
#include <stdlib.h>

#include "fuzz/target.h"
#include "http/parser.h"
#include "http/writer.h"

enum { HEAD_MAX_BYTES = 2048 };

struct reading {
    enum parser_event last;
    struct buffer head; /* as we would write it */
    struct buffer body;
    struct buffer trailers;
    int64_t body_length;
    size_t unread;
};

static void free_reading(struct reading *reading)
{
    buffer_free(&reading->head);
    buffer_free(&reading->body);
    buffer_free(&reading->trailers);
}

static void write_head(struct parser *parser, llhttp_type_t type, struct buffer *head)
{
    struct header_list headers = parser->headers;

    fields_drop_hop_by_hop(&parser->head, &headers);
    if (type == HTTP_REQUEST) {
        writer_put_request(head, &(struct http_request){parser->method, parser->start, SLICE("a"),
                                                        headers, parser->body_length, false});
        return;
    }
    buffer_printf(head, "%u %.*s", parser->status, SLICE_PRINT(parser->start));
    writer_put_last_chunk(head, headers);
}

static struct reading read_message(llhttp_type_t type, struct slice bytes, size_t piece_bytes,
                                   uint32_t head_max_bytes)
{
    struct reading reading = {0};
    struct parser parser = {0};
    struct slice piece = {0};

    parser_begin(&parser, type, head_max_bytes);
    do {
        if (reading.last == PARSER_NEEDS_MORE) {
            piece = (struct slice){bytes.data, MIN(bytes.length, piece_bytes)};
            bytes = slice_after(bytes, piece.length);
        }
        reading.last = parser_next(&parser, &piece);
        if (reading.last == PARSER_HEAD)
            write_head(&parser, type, &reading.head);
        else if (reading.last == PARSER_BODY)
            buffer_append(&reading.body, parser.body);
    } while (reading.last < PARSER_END && (reading.last != PARSER_NEEDS_MORE || bytes.length));
    writer_put_last_chunk(&reading.trailers, parser.trailers);
    reading.body_length = parser.body_length;
    reading.unread = piece.length + bytes.length;
    parser_free(&parser);
    return reading;
}

static bool same(const struct buffer *a, const struct buffer *b)
{
    return slice_equal(buffer_slice(a), buffer_slice(b));
}

static void check_rewriting(const struct reading *request)
{
    CLEANUP(buffer_free) struct buffer written = {0};
    bool chunked = request->body_length == HTTP_UNKNOWN_LENGTH;

    buffer_append(&written, buffer_slice(&request->head));
    if (chunked && request->body.length)
        buffer_printf(&written, "%zx\r\n", request->body.length);
    buffer_append(&written, buffer_slice(&request->body));
    if (chunked) {
        buffer_append(&written, slice_of(request->body.length ? "\r\n" : ""));
        buffer_append(&written, buffer_slice(&request->trailers));
    }
    CLEANUP(free_reading)
    struct reading again =
        read_message(HTTP_REQUEST, buffer_slice(&written), SIZE_MAX, 4 * HEAD_MAX_BYTES);

    /* Our own Host may be the header that is one too many, and RTSP's methods are not HTTP's. */
    if (again.last == PARSER_FAULT && again.head.length == 0)
        return;
    if (again.last != PARSER_END || again.unread || !same(&again.body, &request->body) ||
        !same(&again.trailers, &request->trailers))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = {(const char *)data, size};
    llhttp_type_t type = size >= 4 && memcmp(data, "HTTP", 4) == 0 ? HTTP_RESPONSE : HTTP_REQUEST;
    CLEANUP(free_reading)
    struct reading whole = read_message(type, bytes, SIZE_MAX, HEAD_MAX_BYTES);
    CLEANUP(free_reading)
    struct reading split = read_message(type, bytes, size % 7 + 1, HEAD_MAX_BYTES);

    if (whole.last != split.last || !same(&whole.head, &split.head))
        abort();
    if (whole.last != PARSER_END)
        return 0;
    if (whole.unread != split.unread || !same(&whole.body, &split.body) ||
        !same(&whole.trailers, &split.trailers))
        abort();
    if (type == HTTP_REQUEST)
        check_rewriting(&whole);
    return 0;
}
