#include "http/message.h"

#include <time.h>

bool http_is_hop_by_hop(const struct header *header, const struct header *connection)
{
    switch (header->id) {
    case HEADER_CONNECTION:
    case HEADER_CONTENT_LENGTH:
    case HEADER_EXPECT:
    case HEADER_HTTP2_SETTINGS:
    case HEADER_KEEP_ALIVE:
    case HEADER_PROXY_CONNECTION:
    case HEADER_TE:
    case HEADER_TRANSFER_ENCODING:
    case HEADER_UPGRADE:
        return true;
    default:
        return connection && header_value_lists(connection->value, header->name);
    }
}

bool http_is_valid_host(struct slice host)
{
    for (size_t i = 0; i < host.length; i++) {
        char byte = ascii_lower(host.data[i]);

        if (!(byte >= 'a' && byte <= 'z') && !(byte >= '0' && byte <= ':') && byte != '.' &&
            byte != '-' && byte != '_' && byte != '[' && byte != ']')
            return false;
    }
    return true;
}

struct slice http_date(void)
{
    static _Thread_local struct {
        time_t second;
        size_t length;
        char text[32];
    } date;
    time_t now = time(NULL);
    struct tm fields;

    if (now != date.second) {
        date.second = now;
        date.length = strftime(date.text, sizeof date.text, "%a, %d %b %Y %H:%M:%S GMT",
                               gmtime_r(&now, &fields));
    }
    return (struct slice){date.text, date.length};
}
