/* Writes HTTP/1.1 messages. Nothing that a peer sent is passed on as it was framed. */
#pragma once

#include "http/message.h"
#include "net/stream.h"

/* A body of unknown length is sent in chunks. */
void writer_put_request(struct buffer *output, const struct http_request *request);

/* `framing` is further header lines, with their line ends. Adds Date if it is missing. */
void writer_put_response(struct buffer *output, const struct http_response *response, bool chunked,
                         struct slice framing);

void writer_put_body(struct stream *stream, bool chunked, struct slice bytes);
void writer_put_last_chunk(struct buffer *output, struct header_list trailers);
