/* A runner is a process, since a proxy's address and CA reach a command through the environment.
 * Orders and results are JSON objects on two pipes. */
#include "explore.h"

#include "retryd/os/events.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

static bool open_pipe(FILE **reading, FILE **writing)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    *reading = must(fdopen(ends[0], "r"));
    *writing = must(fdopen(ends[1], "w"));
    return true;
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
    *file = NULL;
}

static void close_pipes(struct exploration *exploration)
{
    for (int64_t i = 0; i < exploration->jobs; i++) {
        close_file(&exploration->runners[i].orders);
        close_file(&exploration->runners[i].results);
    }
}

static int start_runner(struct exploration *exploration, struct runner *runner)
{
    FILE *orders = NULL;
    FILE *results = NULL;
    bool has_pipes = open_pipe(&orders, &runner->orders) && open_pipe(&runner->results, &results);
    runner->pid = has_pipes ? fork() : -1;
    int status = runner->pid < 0 ? failure("cannot start a process: %s", strerror(errno)) : 0;
    if (runner->pid == 0) {
        close_pipes(exploration);
        trials_serve(exploration->invocation, orders, results);
        exit(EXIT_SUCCESS);
    }
    close_file(&orders);
    close_file(&results);
    return status;
}

int runners_start(struct exploration *exploration)
{
    int status = 0;
    for (int64_t i = 0; i < exploration->jobs && !status; i++)
        status = start_runner(exploration, &exploration->runners[i]);
    launcher_init(&exploration->launcher);
    return status;
}

void runners_stop(struct exploration *exploration)
{
    close_pipes(exploration);
    for (int64_t i = 0; i < exploration->jobs; i++)
        if (exploration->runners[i].pid > 0)
            waitpid(exploration->runners[i].pid, NULL, 0);
}

void runner_order(const struct exploration *exploration, struct runner *runner, json_t *fault,
                  const char *log)
{
    json_t *order = json_pack("{so* so sI}", "fault", fault, "log", json_string_nocheck(log),
                              "limit_ms", (json_int_t)exploration->limit_ms);
    json_dumpf(order, runner->orders, JSON_COMPACT);
    fflush(runner->orders);
    json_decref(order);
    runner->is_busy = true;
}

static bool is_set(const json_t *result, const char *key)
{
    return json_is_true(json_object_get(result, key));
}

static struct trial take_result(struct exploration *exploration, struct runner *runner)
{
    json_t *result = json_loadf(runner->results, JSON_DISABLE_EOF_CHECK, NULL);
    int *stop_signal = &exploration->launcher.stop_signal;
    runner->is_busy = false;
    *stop_signal = *stop_signal ? *stop_signal : (int)json_number_at(result, "stop_signal");
    if (!result && !*stop_signal)
        failure("a process that runs the command has ended");
    if (!exploration->proxy && json_text_at(result, "proxy"))
        exploration->proxy = xstrdup(json_text_at(result, "proxy"));
    struct trial trial = {!is_set(result, "has_run") || *stop_signal,
                          (int)json_number_at(result, "status"),
                          is_set(result, "timed_out"),
                          is_set(result, "struck"),
                          is_set(result, "sealed"),
                          json_number_at(result, "took_ms"),
                          json_incref(json_object_get(result, "audit"))};
    json_decref(result);
    return trial;
}

/* A terminal has signalled the runners too. */
static void pass_signal_on(struct exploration *exploration)
{
    struct caught_signal caught = os_take_signal(exploration->launcher.signals);
    if (!caught.number || caught.number == SIGCHLD)
        return;
    if (caught.number != SIGUSR1 && caught.number != SIGUSR2)
        exploration->launcher.stop_signal = caught.number;
    for (int64_t i = 0; i < exploration->jobs && !caught.is_from_terminal; i++)
        if (exploration->runners[i].is_busy)
            kill(exploration->runners[i].pid, caught.number);
}

struct runner *runners_await(struct exploration *exploration, struct trial *trial)
{
    for (;;) {
        struct pollfd watched[MAX_JOBS + 1] = {{exploration->launcher.signals, POLLIN}};
        bool is_any_busy = false;
        for (int64_t i = 0; i < exploration->jobs; i++) {
            const struct runner *runner = &exploration->runners[i];
            watched[i + 1] =
                (struct pollfd){runner->is_busy ? fileno(runner->results) : -1, POLLIN};
            is_any_busy |= runner->is_busy;
        }
        if (!is_any_busy)
            return NULL;
        poll(watched, (nfds_t)exploration->jobs + 1, -1);
        if (watched[0].revents)
            pass_signal_on(exploration);
        for (int64_t i = 0; i < exploration->jobs; i++) {
            if (watched[i + 1].revents) {
                *trial = take_result(exploration, &exploration->runners[i]);
                return &exploration->runners[i];
            }
        }
    }
}
