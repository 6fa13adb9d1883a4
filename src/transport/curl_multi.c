/* libcurl's multi handle, driven by the loop. */
#include "curl_private.h"

static void act(struct multi *multi, curl_socket_t fd, int events)
{
    int count = 0;
    curl_multi_socket_action(multi->handle, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi->handle, &count));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        on_transfer_done((struct curl_transfer *)transfer, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t fd, short what, void *context)
{
    act(context, fd,
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static int on_socket_wish(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned)
{
    (void)easy, (void)assigned;
    struct multi *multi = context;
    watch_set_update(&multi->sockets, fd, what == CURL_POLL_IN || what == CURL_POLL_INOUT,
                     what == CURL_POLL_OUT || what == CURL_POLL_INOUT);
    return 0;
}

static int on_timer_wish(CURLM *handle, long wait_ms, void *context)
{
    (void)handle;
    struct multi *multi = context;
    multi->timeout_ms = wait_ms < 0 ? FOREVER_MS : clock_now_ms() + wait_ms + (wait_ms > 0);
    if (wait_ms == 0)
        task_wake(&multi->task);
    else
        task_wake_at(&multi->task, multi->timeout_ms);
    return 0;
}

static void close_multi(struct multi *multi)
{
    curl_multi_cleanup(multi->handle);
    multi->handle = NULL;
    multi->timeout_ms = FOREVER_MS;
    watch_set_clear(&multi->sockets);
}

static void run_timers(struct task *task)
{
    struct multi *multi = CONTAINER_OF(task, struct multi, task);
    if (task_due(task, multi->timeout_ms)) {
        multi->timeout_ms = FOREVER_MS;
        act(multi, CURL_SOCKET_TIMEOUT, 0);
    }
    /* libcurl closes old connections only when a transfer starts. */
    if (multi->handle && multi->active == 0 &&
        task_due(task, multi->quiet_since_ms + MAX_IDLE_SECONDS * SECOND_MS))
        close_multi(multi);
}

static CURLSH *share_sessions(void)
{
    CURLSH *share = must(curl_share_init());
    curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    return share;
}

struct multi *multi_new(struct loop *loop, const struct transport_options *options)
{
    struct multi *multi = xcalloc(sizeof *multi);
    multi->sockets = (struct watch_set){loop, on_socket_ready, multi, NULL};
    multi->timeout_ms = FOREVER_MS;
    multi->sessions = share_sessions();
    multi->max_idle = options->max_idle_in_curl;
    multi->trust_path = options->trust_path;
    multi->links.count = options->connections;
    task_init(&multi->task, loop, run_timers);
    return multi;
}

void multi_free(struct multi *multi)
{
    close_multi(multi);
    curl_share_cleanup(multi->sessions);
    task_fini(&multi->task);
    free(multi);
}

static void count_active(struct multi *multi, int change)
{
    multi->active += change;
    /* libcurl's limit counts the connections in use too. */
    curl_multi_setopt(multi->handle, CURLMOPT_MAXCONNECTS, (long)(multi->active + multi->max_idle));
}

void multi_add(struct multi *multi, CURL *easy)
{
    if (!multi->handle) {
        CURLM *handle = multi->handle = must(curl_multi_init());
        curl_multi_setopt(handle, CURLMOPT_SOCKETFUNCTION, on_socket_wish);
        curl_multi_setopt(handle, CURLMOPT_SOCKETDATA, multi);
        curl_multi_setopt(handle, CURLMOPT_TIMERFUNCTION, on_timer_wish);
        curl_multi_setopt(handle, CURLMOPT_TIMERDATA, multi);
    }
    count_active(multi, +1);
    curl_multi_add_handle(multi->handle, easy);
}

void multi_remove(struct multi *multi, CURL *easy)
{
    curl_multi_remove_handle(multi->handle, easy);
    count_active(multi, -1);
    if (multi->active > 0)
        return;
    multi->quiet_since_ms = clock_now_ms();
    task_wake_at(&multi->task, multi->quiet_since_ms + MAX_IDLE_SECONDS * SECOND_MS);
}

void *multi_share_new(void)
{
    CURLSH *share = share_sessions();
    curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    return share;
}

void multi_share_free(void *share)
{
    curl_share_cleanup(share);
}

void multi_retire_all(struct multi *multi)
{
    for (struct link *link = multi->links.by_key; link; link = link->by_key.next) {
        link->users++;
        link_leave(link, true);
    }
}
