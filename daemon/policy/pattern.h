/* Reads a route's "match", such as "POST /v1/links". */
#pragma once

#include "policy/reader.h"
#include "policy/route_table.h"

struct match {
    struct slice text; /* as written, with one space after the method */
    struct pattern pattern;
};

/* Into a `struct match`, leaving the pattern's host and query empty. */
read_function read_match;

/* The method in capitals, or NULL if no route can name it. */
const char *pattern_find_method(struct slice word);
