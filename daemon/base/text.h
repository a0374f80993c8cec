/* Keeps text from users and files as text, wherever it is written. */
#pragma once

#include "base/buffer.h"

bool text_is_utf8(struct slice text);

/* Whether it is UTF-8 without a control character. */
bool text_is_printable(struct slice text);

/* Without the UTF-8 byte order mark that some editors put first. */
struct slice text_skip_bom(struct slice text);

/* For a terminal or a log: control characters and bytes that are not UTF-8 become \xNN. */
void text_append_printable(struct buffer *buffer, struct slice text);

/* As a JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void text_append_json(struct buffer *buffer, struct slice text);

/* Of `count` names, the one that `typed` most likely meant, or NULL if none is close. */
const char *text_nearest(struct slice typed, const char *const *names, size_t count);
