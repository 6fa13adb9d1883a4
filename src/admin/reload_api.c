/* Calls that wait for a reload to end. */
#include "api_call.h"

enum { MAX_WAITING_CALLS = 64 };

struct waiting_call {
    struct evhttp_request *request; /* evhttp keeps it for us even if its client leaves */
    uint64_t reload;
    STAILQ_ENTRY(waiting_call) link;
};

void serve_reload(struct api_call *call)
{
    struct admin *admin = call->admin;
    if (!admin->hooks.reload) {
        api_fail(call, 409, "this proxy serves one command, and does not reload");
        return;
    }
    if (admin->waiting_count == MAX_WAITING_CALLS) {
        api_fail(call, 429, "%d calls are waiting for a reload already", MAX_WAITING_CALLS);
        return;
    }
    struct waiting_call *waiting = xcalloc(sizeof *waiting);
    *waiting = (struct waiting_call){call->request, admin->hooks.reload(admin->hooks.context)};
    STAILQ_INSERT_TAIL(&admin->waiting, waiting, link);
    admin->waiting_count++;
}

void admin_answer_reload(struct admin *admin, uint64_t number, json_t *answer)
{
    viewers_check_tokens(admin->viewers, admin->shared->config);
    while (!STAILQ_EMPTY(&admin->waiting) && STAILQ_FIRST(&admin->waiting)->reload <= number) {
        struct waiting_call *waiting = STAILQ_FIRST(&admin->waiting);
        STAILQ_REMOVE_HEAD(&admin->waiting, link);
        admin->waiting_count--;
        api_respond_json(&(struct api_call){.request = waiting->request},
                         json_object_get(answer, "error") ? 400 : 200, json_incref(answer));
        free(waiting);
    }
    json_decref(answer);
}
