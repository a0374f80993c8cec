/* PROXY headers. What follows a header does not change it, and its every start asks for more. */
#include <stdlib.h>

#include "fuzz/target.h"
#include "net/proxy_header.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct proxy_header header;
    struct proxy_header alone;
    int result = proxy_header_parse((struct slice){(const char *)data, size}, &header);

    if (result == -EAGAIN && size >= PROXY_HEADER_MAX_BYTES)
        abort();
    if (result < 0)
        return 0;
    if (header.length > size ||
        proxy_header_parse((struct slice){(const char *)data, header.length}, &alone) < 0 ||
        alone.length != header.length || alone.has_source != header.has_source ||
        !address_equal(&alone.source, &header.source))
        abort();
    for (size_t length = 0; length < header.length; length++)
        if (proxy_header_parse((struct slice){(const char *)data, length}, &alone) != -EAGAIN)
            abort();
    return 0;
}
