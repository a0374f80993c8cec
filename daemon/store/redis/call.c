#include "store/redis/call.h"

static void add_length(struct buffer *command, struct slice marker, size_t length)
{
    buffer_append(command, marker);
    buffer_append_number(command, length);
    buffer_append(command, SLICE("\r\n"));
}

void command_begin(struct buffer *command, size_t argument_count)
{
    add_length(command, SLICE("*"), argument_count);
}

void command_add(struct buffer *command, struct slice argument)
{
    add_length(command, SLICE("$"), argument.length);
    buffer_append(command, argument);
    buffer_append(command, SLICE("\r\n"));
}

void command_add_number(struct buffer *command, uint64_t number)
{
    char digits[NUMBER_TEXT_MAX];

    command_add(command, number_format(number, digits));
}

void command_write(struct buffer *command, const struct slice *arguments, size_t count)
{
    command_begin(command, count);
    for (size_t i = 0; i < count; i++)
        command_add(command, arguments[i]);
}

void call_reset(struct redis_call *call)
{
    freeReplyObject(call->reply);
    *call = (struct redis_call){
        .command = {.data = call->command.data, .capacity = call->command.capacity},
        .done = call->done,
    };
}

void call_free(struct redis_call *call)
{
    call_reset(call);
    buffer_free(&call->command);
}

struct slice reply_text(const redisReply *reply)
{
    return reply && reply->str ? (struct slice){reply->str, (size_t)reply->len} : SLICE("");
}

int64_t reply_integer(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_INTEGER ? reply->integer : 0;
}

size_t reply_count(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_ARRAY ? reply->elements : 0;
}

const redisReply *reply_at(const redisReply *reply, size_t index)
{
    return index < reply_count(reply) ? reply->element[index] : NULL;
}

const redisReply *reply_field(const redisReply *reply, struct slice name)
{
    for (size_t i = 0; i < reply_count(reply); i += 2)
        if (slice_equal(reply_text(reply_at(reply, i)), name))
            return reply_at(reply, i + 1);
    return NULL;
}

bool reply_is_error(const redisReply *reply, const char *code)
{
    return reply && reply->type == REDIS_REPLY_ERROR &&
           strncmp(reply->str, code, strlen(code)) == 0;
}
