/* Reads an INI file into settings. inih tells keys from values; the reader that feeds it makes up
 * for what inih lacks. Alone, inih would split a long line, cut a long section name, join an
 * indented line to the one above, keep a `#` comment, and name only the first bad line. */
#include "settings.h"

#include "retryd/base/file.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct reader {
    struct settings *settings;
    const char *path;
    struct slice rest;
    int line_number;
    struct slice section;
    struct slice pending; /* the line that inih has been given and has not yet accepted */
};

static char *origin_of(const struct reader *reader)
{
    return xformat("%s:%d", reader->path, reader->line_number);
}

static void reject_line(struct reader *reader, const char *why, struct slice line)
{
    char *origin = origin_of(reader);
    /* Only the first word is shown: the rest could be a secret. */
    struct slice word = slice_shorten(line, MIN(slice_find(line, " \t="), 60));
    note_add(reader->settings->notes, ERROR, reader->settings->next_order++, origin, "%.*s: %s",
             SLICE_ARG(word), why);
    free(origin);
}

static bool starts_comment(struct slice text)
{
    return text.len && slice_find(text, ";#") == 0;
}

static struct slice without_comment(struct slice text)
{
    bool is_json = slice_trim(text).len && slice_find(slice_trim(text), "{[") == 0;
    bool is_in_string = false;
    for (size_t i = 1; i < text.len; i++) {
        if (!is_in_string && (text.ptr[i - 1] == ' ' || text.ptr[i - 1] == '\t') &&
            starts_comment(slice_skip(text, i)))
            return slice_trim(slice_first(text, i));
        is_in_string ^= is_json && text.ptr[i] == '"';
        i += is_in_string && text.ptr[i] == '\\';
    }
    return slice_trim(text);
}

/* Quotes round the whole value protect `;` and `#`. */
struct slice ini_value(struct slice text)
{
    struct slice rest = slice_trim(text);
    struct slice inside;
    if (rest.len == 0 || slice_find(rest, "\"'") != 0)
        return without_comment(text);
    char quote = rest.ptr[0];
    rest = slice_skip(rest, 1);
    bool closed = slice_cut(&rest, quote, &inside);
    rest = slice_trim(rest);
    return closed && (rest.len == 0 || starts_comment(rest)) ? inside : without_comment(text);
}

static void read_heading(struct reader *reader, struct slice line)
{
    struct slice rest = slice_skip(line, 1);
    bool closed = slice_cut(&rest, ']', &reader->section);
    rest = slice_trim(rest);
    reader->section = slice_trim(without_comment(reader->section));
    if (!closed)
        reject_line(reader, "the closing ] is missing", line);
    else if (rest.len && !starts_comment(rest))
        reject_line(reader, "only a comment may follow a section's heading", line);
    settings_add(reader->settings, SOURCE_FILE, origin_of(reader), reader->section,
                 (struct slice){0}, SLICE(""));
}

static struct slice next_line(struct reader *reader)
{
    struct slice line = slice_first(reader->rest, slice_find(reader->rest, "\r\n"));
    reader->rest = slice_skip(reader->rest, line.len);
    if (!slice_consume(&reader->rest, "\r\n"))
        reader->rest = slice_skip(reader->rest, 1);
    reader->line_number++;
    slice_consume(&line, "\xEF\xBB\xBF");
    return slice_trim(line);
}

static char *on_line_wanted(char *out, int size, void *context)
{
    struct reader *reader = context;
    if (reader->pending.len)
        reject_line(reader, "expected `key = value`, a [section] or a comment", reader->pending);
    reader->pending = SLICE("");
    while (reader->rest.len) {
        struct slice line = next_line(reader);
        if (line.len == 0 || starts_comment(line))
            continue;
        if (slice_glob(SLICE("*\xC2\xA0*"), without_comment(line))) {
            reject_line(reader, "the line has a no-break space, as text from a web page can", line);
            continue;
        }
        if (line.ptr[0] == '[') {
            read_heading(reader, line);
            continue;
        }
        reader->pending = line;
        /* inih needs only the start of a long line. on_pair() takes the value from the whole. */
        snprintf(out, (size_t)size - 1, "%.*s", SLICE_ARG(line));
        return out;
    }
    return NULL;
}

static int on_pair(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    struct reader *reader = context;
    if (!value)
        return 1;
    struct slice after = slice_skip(reader->pending, slice_find(reader->pending, "=:") + 1);
    settings_add(reader->settings, SOURCE_FILE, origin_of(reader), reader->section, slice_of(key),
                 ini_value(after));
    reader->pending = SLICE("");
    return 1;
}

void settings_read_text(struct settings *settings, const char *path, struct slice text)
{
    struct reader reader = {.settings = settings, .path = path, .rest = text};
    ini_parse_stream(on_line_wanted, &reader, on_pair, &reader);
}

/* Some commands read their file twice, and a daemon does at each reload. A pipe would then pass for
 * a file with no settings, so what it has given is kept. */
static const char *read_file_or_pipe(const char *path, struct buffer *content)
{
    static struct buffer piped;
    static const char *why;
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISFIFO(file.st_mode))
        return file_read(path, content);
    if (!piped.len && !why)
        why = file_read(path, &piped);
    buffer_add(content, buffer_slice(&piped));
    return why;
}

void settings_read_file(struct settings *settings, const char *path)
{
    struct buffer content = {0};
    const char *why = read_file_or_pipe(path, &content);
    if (!why && strlen(buffer_text(&content)) < content.len)
        why = "it has NUL bytes, as UTF-16 does; save it as UTF-8";
    if (why)
        note_add(settings->notes, ERROR, settings->next_order++, path, "cannot read it: %s", why);
    else
        settings_read_text(settings, path, buffer_slice(&content));
    buffer_clear(&content);
}
