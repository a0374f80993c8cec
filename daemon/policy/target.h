/* Reads the parts of a request's target the ways that servers do. Nothing here allocates. */
#pragma once

#include "base/slice.h"

/* The most that a route's pattern may have. A request may have more of either. */
#define PATH_SEGMENTS_MAX 32
#define PATH_SEGMENT_BYTES_MAX 255

/* Habits that some servers have and others lack. A reading of a path is a mask of these. */
enum path_habit {
    PATH_SPLITS_AT_ESCAPED_SLASH = 1,
    PATH_DROPS_PARAMETERS = 2,  /* from ";" to the end of the segment */
    PATH_DROPS_UNDECODED = 4,   /* from ";" to the next slash that is not escaped */
    PATH_ENDS_AT_SEMICOLON = 8, /* as if it were "?" */
    PATH_LOOSENS_SEGMENTS = 16, /* trims blanks, and folds letters such as the Kelvin sign */
};

/* Decoded segments, none empty. A segment or path that no pattern could spell out is cut short,
 * but stays longer than any pattern. */
struct path {
    size_t count;
    struct slice segments[PATH_SEGMENTS_MAX + 1];
    unsigned habits;    /* those that could change how it is read */
    struct slice query; /* what follows the "?" */
    char decoded[PATH_SEGMENTS_MAX + 1][PATH_SEGMENT_BYTES_MAX + 1];
};

/* `target` starts with a slash. False if this reading of it has a dot segment, a backslash, a NUL,
 * a broken escape, a fragment or a control character that is not escaped. */
bool path_read(struct slice target, unsigned reading, struct path *path);

/* Takes the port and any trailing dot off a Host header. False if it is not a host. */
bool host_read(struct slice header, struct slice *host);

/* Takes one byte from the front of a query's name or value, decoding it. */
char query_take_byte(struct slice *text);
