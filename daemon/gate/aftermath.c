/* What the upstream's answer charges: `count_status` limits, and its 401s for keys that we do not
 * know. The response does not wait for the store. */
#include "gate/charge.h"
#include "gate/cors.h"
#include "gate/reply.h"

static bool counts_status(const struct limit *limit, unsigned status)
{
    for (size_t i = 0; i < limit->count_status_count; i++)
        if (limit->count_status[i] == status)
            return true;
    return false;
}

static bool is_due(const struct bill *bill, size_t index, unsigned status)
{
    const struct limit_check *check = &bill->checks[index];

    return check->cost && !check->lacked_room && counts_status(bill->limits[index], status);
}

static void add_counted_limits(struct passage *passage, unsigned status)
{
    const struct bill *bill = &passage->bill;
    struct bill *late = &passage->side_bill;

    for (size_t i = 0; i < passage->inquiry.verdict.limit_count; i++) {
        if (is_due(bill, i, status)) {
            late->names[late->count] = bill->names[i];
            late->checks[late->count++] = bill->checks[i];
        }
    }
}

/* Only a success vouches for a key: an error may come before the upstream has looked at it. */
static void judge_stranger(struct passage *passage, unsigned status)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    struct gate_memory *memory = passage->gate->memory;

    if (!verdict->policy->counts_rejections || verdict->access.allowed)
        return;
    if (status == 401) {
        accepted_keys_forget(memory, verdict->key, &passage->client_prefix);
        charge_add_rejections(passage, &passage->side_bill, false);
    } else if (status < 400 && !passage->progress.key_is_noted) {
        accepted_keys_note(memory, verdict->key, &passage->client_prefix, passage->now_us);
    }
}

/* Until the store has answered, the best figure is the earlier one less the cost. */
static void update_standings(struct passage *passage, unsigned status, bool answered)
{
    const struct limit_question *question = &passage->limit_question;
    const struct limit_check *charged = passage->side_bill.checks;

    for (size_t i = 0; i < passage->inquiry.verdict.limit_count; i++) {
        struct limit_check *check = &passage->bill.checks[i];

        if (!is_due(&passage->bill, i, status))
            continue;
        if (answered && question->outcome == OUTCOME_PASSED) {
            check->standing = charged++->standing;
            check->standing.full_us += question->now_us - passage->now_us;
        } else {
            check->standing.remaining -= check->cost;
        }
    }
}

static void charge_for_status(struct passage *passage, unsigned status)
{
    passage->progress.awaits_status = false;
    passage->side_bill.count = 0;
    add_counted_limits(passage, status);
    if (passage->progress.stranger)
        judge_stranger(passage, status);
    if (passage->side_bill.count == 0)
        return;
    update_standings(passage, status,
                     passage_decide(passage, &passage->side_bill, DECISION_FORCE, NULL));
    reply_pass(passage);
}

void gate_hear_response(struct inquiry *inquiry, unsigned status, struct header_list headers)
{
    struct passage *passage = passage_of(inquiry);

    if (status < 200 && status != 101)
        return;
    if (passage->progress.awaits_status)
        charge_for_status(passage, status);
    cors_share_response(passage, headers);
}
