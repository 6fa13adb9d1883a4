/* The input is a configuration file; or lines for --set, if it starts with a small letter; or the
 * environment, if it starts with RETRYD_. */
#include "fuzz.h"

#include "retryd/config/config.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_LINES = 16 };

static struct config *load(const struct config_sources *sources)
{
    struct config_notes notes = {0};
    struct config *config = config_load(sources, &notes);
    assert(!config == (notes.errors > 0));
    for (size_t i = 0; i < notes.count; i++) {
        const char *text = notes.items[i].text;
        assert(stays_on_its_line(slice_of(text)) && !strchr(text, '\x1b'));
        assert(i == 0 || notes.items[i - 1].order <= notes.items[i].order);
    }
    config_notes_clear(&notes);
    return config;
}

static struct config *load_file(struct slice content)
{
    int fd = memfd_create("retryd.ini", 0);
    assert(fd >= 0);
    ssize_t written = write(fd, content.ptr, content.len);
    assert(written == (ssize_t)content.len);
    char *path = xformat("/proc/self/fd/%d", fd);
    struct config *config = load(&(struct config_sources){.path = path});
    free(path);
    close(fd);
    return config;
}

static void check_dump_and_release(struct config *config)
{
    if (!config)
        return;
    struct buffer first = {0};
    struct buffer second = {0};
    struct buffer why = {0};
    if (config_dump(config, &first, &why)) {
        struct config *again = load_file(buffer_slice(&first));
        assert(again && again->routes.count == config->routes.count);
        bool is_dumped = config_dump(again, &second, &why);
        assert(is_dumped && buffers_equal(&first, &second));
        config_release(again);
    }
    buffer_clear(&why);
    buffer_clear(&first);
    buffer_clear(&second);
    config_release(config);
}

void fuzz_config(struct slice input)
{
    char *lines[MAX_LINES + 1] = {0};
    struct slice rest = input;
    struct slice line;
    for (size_t i = 0; i < MAX_LINES && slice_next_item(&rest, "\n", &line); i++)
        lines[i] = slice_dup(line);

    if (starts_with(input, SLICE("RETRYD_")))
        check_dump_and_release(load(&(struct config_sources){.environment = lines}));
    else if (input.len && input.ptr[0] >= 'a' && input.ptr[0] <= 'z')
        check_dump_and_release(load(&(struct config_sources){.assignments = lines}));
    else
        check_dump_and_release(load_file(input));
    for (size_t i = 0; i < MAX_LINES; i++)
        free(lines[i]);
}
