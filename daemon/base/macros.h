/* The few macros that C leaves out. MIN and MAX come from <sys/param.h>. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Points `item` at each element in turn. An empty array may be NULL, to which C lets no one add. */
#define FOR_EACH(item, array, count)                                                               \
    for (__typeof__(*(array)) *(item) = (array); (item) && (item) < (array) + (count); (item)++)

#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define UNUSED __attribute__((unused))

/* Defines `name` as the text of a file in the source tree, ended by a NUL. */
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.global " #name "\n" #name ":\n.incbin \"" path "\"\n"          \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */
