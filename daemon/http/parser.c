#include "http/parser.h"

static struct parser *parser_of(llhttp_t *llhttp)
{
    return CONTAINER_OF(llhttp, struct parser, llhttp);
}

/* Where these bytes will be once the input that is being fed has been added to the text. */
static size_t offset_of(const struct parser *parser, const char *at)
{
    return parser->section->text.length + (size_t)(at - parser->feeding);
}

/* Text that is split over two reads comes in two pieces that touch. */
static bool extend(struct span *span, size_t offset, size_t length)
{
    if (span->length == 0)
        span->offset = offset;
    else if (span->offset + span->length != offset)
        return length == 0;
    span->length += length;
    return true;
}

static int on_start(llhttp_t *llhttp, const char *at, size_t length)
{
    struct parser *parser = parser_of(llhttp);

    return extend(&parser->start_span, offset_of(parser, at), length) ? 0 : -1;
}

static int on_name(llhttp_t *llhttp, const char *at, size_t length)
{
    struct parser *parser = parser_of(llhttp);
    struct fields *section = parser->section;
    size_t offset = offset_of(parser, at);

    if (section->count && extend(&fields_at(section, section->count - 1)->name, offset, length))
        return 0;

    struct field *field = fields_add(section);
    if (!field) {
        parser->fault = HTTP_HEADERS_TOO_LARGE;
        return -1;
    }
    field->name = (struct span){offset, length};
    return 0;
}

static int on_value(llhttp_t *llhttp, const char *at, size_t length)
{
    struct parser *parser = parser_of(llhttp);
    struct fields *section = parser->section;

    return section->count && extend(&fields_at(section, section->count - 1)->value,
                                    offset_of(parser, at), length)
               ? 0
               : -1;
}

static int on_boundary(llhttp_t *llhttp)
{
    parser_of(llhttp)->paused_at_boundary = true;
    return HPE_PAUSED;
}

static int on_chunk_header(llhttp_t *llhttp)
{
    return llhttp->content_length == 0 ? on_boundary(llhttp) : 0;
}

static int on_body(llhttp_t *llhttp, const char *at, size_t length)
{
    parser_of(llhttp)->body = (struct slice){at, length};
    return length ? HPE_PAUSED : 0;
}

static const llhttp_settings_t settings = {
    .on_url = on_start,
    .on_status = on_start,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_boundary,
    .on_chunk_header = on_chunk_header,
    .on_body = on_body,
    .on_message_complete = on_boundary,
};

void parser_begin(struct parser *parser, llhttp_type_t type, uint32_t max_head_bytes)
{
    fields_clear(&parser->head);
    if (parser->section == &parser->tail)
        fields_free(&parser->tail);
    parser->section = &parser->head;
    parser->step = IN_HEAD;
    parser->past_first_line = type == HTTP_RESPONSE;
    parser->fault = HTTP_NO_FAULT;
    parser->trailers = (struct header_list){0};
    parser->start_span = (struct span){0};
    parser->framing_bytes = 0;
    parser->max_head_bytes = max_head_bytes;
    llhttp_init(&parser->llhttp, type, &settings);
}

static enum parser_event refuse(struct parser *parser, enum http_fault fault)
{
    if (!parser->fault)
        parser->fault = fault;
    return PARSER_FAULT;
}

/* Runs llhttp to its next pause, on at most `most` bytes. Returns what it used. */
static struct slice feed(struct parser *parser, struct slice *input, size_t most)
{
    struct slice fed = {input->data, MIN(input->length, most)};

    parser->feeding = fed.data;
    parser->paused_at_boundary = false;
    parser->body = (struct slice){0};

    llhttp_errno_t result = llhttp_execute(&parser->llhttp, fed.data, fed.length);
    if (result == HPE_PAUSED) {
        fed.length = (size_t)(llhttp_get_error_pos(&parser->llhttp) - fed.data);
        llhttp_resume(&parser->llhttp);
    } else if (result != HPE_OK) {
        refuse(parser, HTTP_MALFORMED);
    }
    *input = slice_after(*input, fed.length);
    return fed;
}

/* llhttp lets by a bare line feed, a folded line and a space before the colon. So each line must
 * be only a name, a colon, a value between blanks, and CRLF; and an empty line must follow. */
static bool has_plain_lines(const struct fields *section)
{
    const char *text = section->text.data;
    const size_t length = section->text.length;

    for (size_t i = 0; i < section->count; i++) {
        const struct field *field = fields_at(section, i);
        size_t at = field->name.offset + field->name.length;
        size_t next = i + 1 < section->count ? field[1].name.offset : length - 2;

        if (field->name.length == 0 || text[at - 1] == ' ' || text[at++] != ':')
            return false;
        while (at < length && (text[at] == ' ' || text[at] == '\t'))
            at++;
        if (field->value.length && field->value.offset != at)
            return false;
        at += field->value.length;
        if (at + 2 != next || memcmp(text + at, "\r\n", 2) != 0)
            return false;
    }
    return length >= 2 && memcmp(text + length - 2, "\r\n", 2) == 0;
}

static bool start_line_ends_plainly(const struct fields *head)
{
    size_t end = head->count ? fields_at(head, 0)->name.offset : head->text.length - 2;

    return end >= 2 && memcmp(head->text.data + end - 2, "\r\n", 2) == 0;
}

/* Strict llhttp refuses a target that is not ASCII, which curl sends and servers accept. So on a
 * request's first line it is shown a letter in place of each such byte, and the text keeps the
 * byte. No method or version has that letter. */
static void read_up_to_last_non_ascii(struct parser *parser, struct slice *input)
{
    struct fields *head = &parser->head;

    while (!parser->fault && !parser->past_first_line && !head->text.failed) {
        size_t most = MIN(input->length, parser->max_head_bytes - head->text.length);
        size_t plain = 0;

        while (plain < most && (int8_t)input->data[plain] >= 0 && input->data[plain] != '\n')
            plain++;
        parser->past_first_line = plain < most && input->data[plain] == '\n';
        if (plain == most || parser->past_first_line)
            return;
        fields_keep(head, feed(parser, input, plain));
        feed(parser, &SLICE("x"), 1);
        fields_keep(head, (struct slice){input->data, 1});
        *input = slice_after(*input, 1);
    }
}

/* Reads the head or the trailers, and says whether they are whole. */
static bool read_section(struct parser *parser, struct slice *input, struct header_list *headers)
{
    struct fields *section = parser->section;

    fields_keep(section, feed(parser, input, parser->max_head_bytes - section->text.length));
    if (parser->fault)
        return false;
    if (!parser->paused_at_boundary) {
        bool in_target = parser->step == IN_HEAD && section->count == 0;

        if (section->text.length == parser->max_head_bytes || section->text.failed)
            refuse(parser, in_target ? HTTP_TARGET_TOO_LONG : HTTP_HEADERS_TOO_LARGE);
        return false;
    }
    if (!fields_seal(section, headers))
        refuse(parser, HTTP_HEADERS_TOO_LARGE);
    else if (!has_plain_lines(section))
        refuse(parser, HTTP_MALFORMED);
    return !parser->fault;
}

/* The one transfer coding that every server reads alike is a single "chunked" in HTTP/1.1. */
static bool choose_framing(struct parser *parser)
{
    const llhttp_t *llhttp = &parser->llhttp;
    size_t codings = 0;
    bool counted = llhttp->flags & F_CONTENT_LENGTH;

    for (size_t i = 0; i < parser->headers.count; i++) {
        const struct header *header = &parser->headers.items[i];

        if (header->id == HEADER_TRANSFER_ENCODING &&
            (codings++ || counted || parser->is_http10 || !(llhttp->flags & F_CHUNKED) ||
             !slice_equal_fold(header->value, SLICE("chunked"))))
            return false;
        if (header->id == HEADER_CONTENT_LENGTH && (!counted || header->value.length == 0))
            return false;
    }
    if (llhttp->content_length > INT64_MAX)
        return false;
    parser->ends_at_close = !codings && !counted && llhttp->type == HTTP_RESPONSE;
    parser->body_bytes_left = llhttp->content_length;
    if (codings || parser->ends_at_close) {
        parser->body_length = HTTP_UNKNOWN_LENGTH;
        parser->step = codings ? IN_CHUNKS : IN_OPEN_BODY;
    } else {
        parser->body_length = counted ? (int64_t)llhttp->content_length : HTTP_NO_BODY;
        parser->step = parser->body_bytes_left ? IN_COUNTED_BODY : AT_END;
    }
    return true;
}

static enum parser_event read_head(struct parser *parser, struct slice *input)
{
    const llhttp_t *llhttp = &parser->llhttp;

    read_up_to_last_non_ascii(parser, input);
    if (parser->fault || input->length == 0 || !read_section(parser, input, &parser->headers))
        return parser->fault ? PARSER_FAULT : PARSER_NEEDS_MORE;

    const struct header *upgrade =
        llhttp->flags & F_CONNECTION_UPGRADE ? header_find(parser->headers, HEADER_UPGRADE) : NULL;

    if (llhttp->type == HTTP_REQUEST)
        parser->method = slice_of(llhttp_method_name(llhttp->method));
    parser->start = fields_text(&parser->head, parser->start_span);
    parser->status = llhttp->status_code;
    parser->is_http10 = llhttp->http_minor == 0;
    parser->keeps_alive = !(llhttp->flags & F_CONNECTION_CLOSE) &&
                          (!parser->is_http10 || llhttp->flags & F_CONNECTION_KEEP_ALIVE);
    parser->upgrades_to_websocket = upgrade && slice_equal_fold(upgrade->value, SLICE("websocket"));
    if (llhttp->http_major != 1 || !start_line_ends_plainly(&parser->head) ||
        !choose_framing(parser))
        return refuse(parser, HTTP_MALFORMED);
    return PARSER_HEAD;
}

static enum parser_event read_plain_body(struct parser *parser, struct slice *input)
{
    parser->body = *input;
    if (parser->step == IN_COUNTED_BODY) {
        parser->body.length = MIN(input->length, parser->body_bytes_left);
        parser->body_bytes_left -= parser->body.length;
        if (parser->body_bytes_left == 0)
            parser->step = AT_END;
    }
    *input = slice_after(*input, parser->body.length);
    return parser->body.length ? PARSER_BODY : PARSER_NEEDS_MORE;
}

static enum parser_event read_trailers(struct parser *parser, struct slice *input)
{
    if (input->length == 0 || !read_section(parser, input, &parser->trailers))
        return parser->fault ? PARSER_FAULT : PARSER_NEEDS_MORE;
    fields_drop_hop_by_hop(&parser->tail, &parser->trailers);
    parser->step = AT_END;
    return PARSER_END;
}

static enum parser_event read_chunks(struct parser *parser, struct slice *input)
{
    if (input->length == 0)
        return PARSER_NEEDS_MORE;
    parser->framing_bytes += feed(parser, input, SIZE_MAX).length;
    parser->framing_bytes -= parser->body.length;
    if (parser->fault || parser->framing_bytes > parser->max_head_bytes)
        return refuse(parser, HTTP_HEADERS_TOO_LARGE);
    if (parser->body.length) {
        parser->framing_bytes = 0;
        return PARSER_BODY;
    }
    if (!parser->paused_at_boundary)
        return PARSER_NEEDS_MORE;
    parser->step = IN_TRAILERS;
    parser->section = &parser->tail;
    return read_trailers(parser, input);
}

enum parser_event parser_next(struct parser *parser, struct slice *input)
{
    if (parser->fault)
        return PARSER_FAULT;
    switch (parser->step) {
    case IN_HEAD:
        return read_head(parser, input);
    case IN_COUNTED_BODY:
    case IN_OPEN_BODY:
        return read_plain_body(parser, input);
    case IN_CHUNKS:
        return read_chunks(parser, input);
    case IN_TRAILERS:
        return read_trailers(parser, input);
    case AT_END:
        break;
    }
    return PARSER_END;
}

void parser_skip_body(struct parser *parser)
{
    parser->ends_at_close = false;
    parser->step = AT_END;
}

void parser_free(struct parser *parser)
{
    fields_free(&parser->head);
    fields_free(&parser->tail);
}
