/* The life of a gate and of its passages, which may outlast their requests. */
#include <stdlib.h>

#include "gate/admission.h"

/* A passage is about 12 KiB. More than this many are in use only during a spike. */
enum { SPARE_PASSAGES_MAX = 256 };

struct gate *gate_create(const struct policy *policy, struct gate_memory *memory,
                         struct store_session *session, const struct gate_hooks *hooks)
{
    struct gate *gate = calloc(1, sizeof *gate);

    if (!gate)
        return NULL;
    gate->policy = policy_retain(policy);
    gate->memory = memory;
    gate->session = session;
    if (hooks)
        gate->hooks = *hooks;
    request_id_seed(&gate->ids);
    return gate;
}

static void free_passage(struct passage *passage)
{
    buffer_free(&passage->body);
    buffer_free(&passage->header_text);
    buffer_free(&passage->exposed);
    buffer_free(&passage->counter_text);
    free(passage);
}

void gate_destroy(struct gate *gate)
{
    if (!gate)
        return;
    for (struct passage *passage = LIST_FIRST(&gate->spare), *next; passage; passage = next) {
        next = LIST_NEXT(passage, link);
        free_passage(passage);
    }
    policy_release(gate->policy);
    free(gate);
}

/* Requests borrow the gate's reference, so only those that straddle a reload pay for their own. */
void gate_set_policy(struct gate *gate, const struct policy *policy)
{
    const struct policy *old = gate->policy;
    struct passage *passage;

    LIST_FOREACH (passage, &gate->open, link) {
        if (!passage->progress.retains_policy)
            policy_retain(old);
        passage->progress.retains_policy = true;
    }
    gate->policy = policy_retain(policy);
    policy_release(old);
}

bool gate_look_up(struct gate *gate, struct key_question *question)
{
    if (gate->hooks.look_up)
        return gate->hooks.look_up(gate->hooks.context, gate->policy, question);
    question->status = KEY_UNCHECKED;
    return true;
}

static void recycle(struct passage *passage)
{
    struct gate *gate = passage->gate;

    if (passage->progress.retains_policy)
        policy_release(passage->inquiry.verdict.policy);
    LIST_REMOVE(passage, link);
    if (gate->spare_count == SPARE_PASSAGES_MAX) {
        free_passage(passage);
        return;
    }
    LIST_INSERT_HEAD(&gate->spare, passage, link);
    gate->spare_count++;
}

static void hear_answer(struct passage *passage)
{
    struct progress *progress = &passage->progress;

    progress->waiting = false;
    if (progress->ended)
        recycle(passage);
    else if (progress->resume && progress->resume(passage))
        passage->inquiry.decided(&passage->inquiry);
}

static void hear_limits(struct limit_question *question)
{
    hear_answer(CONTAINER_OF(question, struct passage, limit_question));
}

static void hear_key(struct key_question *question)
{
    hear_answer(CONTAINER_OF(question, struct passage, key_question));
}

bool passage_await(struct passage *passage, bool answered, passage_step *next)
{
    if (answered)
        return !next || next(passage);
    passage->progress.waiting = true;
    passage->progress.resume = next;
    return false;
}

bool passage_decide(struct passage *passage, struct bill *bill, enum decision_mode mode,
                    passage_step *next)
{
    struct limit_question *question = &passage->limit_question;

    question->mode = mode;
    question->count = bill->count;
    question->names = bill->names;
    question->checks = bill->checks;
    question->done = hear_limits;
    return passage_await(passage, store_decide(passage->gate->session, question), next);
}

static struct passage *take_passage(struct gate *gate)
{
    struct passage *passage = LIST_FIRST(&gate->spare);

    if (passage) {
        LIST_REMOVE(passage, link);
        gate->spare_count--;
        return passage;
    }
    passage = malloc(sizeof *passage);
    if (passage) {
        passage->gate = gate;
        passage->body = passage->header_text = (struct buffer){0};
        passage->exposed = passage->counter_text = (struct buffer){0};
    }
    return passage;
}

struct inquiry *gate_begin(struct gate *gate)
{
    /* Copying zeros compiles to a few vector moves. Clearing, or copying a whole inquiry, compiles
     * to a string instruction that takes as long as the rest of an unlimited request. */
    static struct gate_request blank_request;
    static struct verdict blank_verdict;
    static struct progress blank_progress;
    struct passage *passage = take_passage(gate);

    if (!passage)
        return NULL;
    LIST_INSERT_HEAD(&gate->open, passage, link);
    passage->inquiry.request = blank_request;
    passage->inquiry.verdict = blank_verdict;
    passage->progress = blank_progress;
    passage->inquiry.verdict.policy = gate->policy;
    passage->key_question.done = hear_key;
    return &passage->inquiry;
}

bool gate_ask(struct inquiry *inquiry)
{
    return admission_start(passage_of(inquiry));
}

void gate_fail(struct inquiry *inquiry, enum problem problem)
{
    struct passage *passage = passage_of(inquiry);

    passage->progress.resume = NULL;
    admission_fail(passage, problem);
}

void gate_end(struct inquiry *inquiry)
{
    struct passage *passage = passage_of(inquiry);

    if (passage->progress.waiting)
        passage->progress.ended = true;
    else
        recycle(passage);
}
