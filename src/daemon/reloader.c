#include "retryd/daemon/reloader.h"

#include "changes.h"
#include "retryd/io/systemd.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

struct reloader {
    struct daemon *daemon;
    struct admin *admin;
    config_loader *load;
    const void *context;
    struct offload *offload;
    uint64_t begun, ended, wanted;

    /* While a reload is under way, the members below belong to its thread. */
    struct job job;
    const struct config *old;
    struct config *new; /* NULL if it is refused */
    struct config_notes notes;
    struct changes changes;
};

/* A pipe that has been read to its end would pass for a file with no settings. */
static void check_source(const char *path, struct config_notes *notes)
{
    struct stat status;
    if (path && stat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
        strcmp(path, "/dev/null") != 0)
        note_add(notes, ERROR, 0, path, "it is not a regular file, and so cannot be read again");
}

static void check_against_daemon(struct reloader *reloader)
{
    struct config_notes *notes = &reloader->notes;
    const char *origin = reloader->new->path ? reloader->new->path : "the configuration";
    struct buffer why = {0};
    size_t i = 0;
    json_t *line = NULL;
    changes_find(&reloader->changes, reloader->old, reloader->new);
    json_array_foreach (reloader->changes.need_restart, i, line)
        note_add(notes, ERROR, SIZE_MAX, origin, "%s needs a restart", json_string_value(line));
    if (!notes->errors && ports_are_guarded(&reloader->daemon->ports, reloader->new, &why))
        shared_prepare(&reloader->daemon->shared, reloader->new, &why);
    if (why.len)
        note_add(notes, ERROR, SIZE_MAX, origin, "%s", buffer_text(&why));
    buffer_clear(&why);
}

static void work_prepare(struct job *job)
{
    struct reloader *reloader = CONTAINER_OF(job, struct reloader, job);
    struct config_notes *notes = &reloader->notes;
    check_source(reloader->old->path, notes);
    /* Read the same file as before: if it has gone, the defaults must not replace its guards. */
    reloader->new =
        notes->errors ? NULL : reloader->load(reloader->context, reloader->old->path, notes);
    if (reloader->new)
        check_against_daemon(reloader);
    if (!notes->errors)
        return;
    config_release(reloader->new);
    reloader->new = NULL;
    /* Reopen the log anyway: rotating it must not depend on a valid configuration file. */
    struct buffer why = {0};
    if (!log_configure(reloader->daemon->shared.log, &reloader->old->log, &why))
        note_add(notes, WARNING, SIZE_MAX, "log.access", "%s", buffer_text(&why));
    buffer_clear(&why);
}

static json_t *refuse(struct reloader *reloader)
{
    static const char verdict[] = "the reload is refused, and nothing has changed";
    struct log *log = reloader->daemon->shared.log;
    struct buffer text = {0};
    log_message(log, LOG_LEVEL_ERROR, "%s", verdict);
    buffer_printf(&text, "%s:", verdict);
    log_notes(log, &reloader->notes);
    for (size_t i = 0; i < reloader->notes.count; i++)
        buffer_printf(&text, "\n%s", reloader->notes.items[i].text);
    json_t *answer = json_pack("{so}", "error", json_from_text(buffer_text(&text)));
    buffer_clear(&text);
    return answer;
}

static json_t *commit(struct reloader *reloader)
{
    struct shared *shared = &reloader->daemon->shared;
    const struct changes *changes = &reloader->changes;
    const char *path = reloader->new->path;
    json_t *warnings = json_array();
    size_t i = 0;
    json_t *line = NULL;
    shared_replace_config(shared, reloader->new);
    server_announce(reloader->daemon->server);
    if (shared->rig && changes->touch_the_rig)
        rig_follow_config(shared->rig, reloader->new);
    log_notes(shared->log, &reloader->notes);
    for (size_t n = 0; n < reloader->notes.count; n++)
        json_array_append_new(warnings, json_from_text(reloader->notes.items[n].text));
    json_array_foreach (changes->lines, i, line)
        log_message(shared->log, LOG_LEVEL_INFO, "changed %s", json_string_value(line));
    log_message(shared->log, LOG_LEVEL_INFO, "reloaded %s, with %zu change%s",
                path ? path : "the defaults", changes->count, changes->count == 1 ? "" : "s");
    return json_pack("{sb so sI sO so}", "ok", true, "file", json_from_text(path), "change_count",
                     (json_int_t)changes->count, "changes", changes->lines, "warnings", warnings);
}

static void begin(struct reloader *reloader)
{
    char *state = xformat("RELOADING=1\nMONOTONIC_USEC=%" PRId64, (clock_now_ms() + 1) * 1000);
    if (!reloader->daemon->shared.draining)
        systemd_notify(state);
    free(state);
    reloader->begun++;
    reloader->old = reloader->daemon->shared.config;
    offload_submit(reloader->offload, &reloader->job);
}

static void on_prepared(struct job *job)
{
    struct reloader *reloader = CONTAINER_OF(job, struct reloader, job);
    json_t *answer = reloader->new ? commit(reloader) : refuse(reloader);
    if (!reloader->daemon->shared.draining)
        systemd_notify(reloader->new
                           ? "READY=1\nSTATUS=Serving"
                           : "READY=1\nSTATUS=Serving; the last reload was refused, see the log");
    config_notes_clear(&reloader->notes);
    changes_fini(&reloader->changes);
    admin_answer_reload(reloader->admin, ++reloader->ended, answer);
    if (reloader->wanted > reloader->ended)
        begin(reloader);
}

struct reloader *reloader_new(struct daemon *daemon, struct admin *admin, config_loader *load,
                              const void *context)
{
    struct offload *offload = offload_new(daemon->loop);
    if (!offload)
        return NULL;
    struct reloader reloader = {daemon,  admin,   load,
                                context, offload, .job = {work_prepare, on_prepared}};
    return xmemdup(&reloader, sizeof reloader);
}

void reloader_free(struct reloader *reloader)
{
    if (reloader)
        offload_free(reloader->offload);
    free(reloader);
}

uint64_t reloader_ask(struct reloader *reloader)
{
    reloader->wanted = reloader->begun + 1;
    if (reloader->begun == reloader->ended)
        begin(reloader);
    return reloader->wanted;
}
