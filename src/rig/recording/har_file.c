/* Reads a HAR 1.2 file, within the memory that there is. */
#include "recording_private.h"

#include "retryd/base/file.h"
#include "retryd/base/units.h"
#include "retryd/http/credential.h"
#include "retryd/observe/json.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_HAR_BYTES = 256 * 1024 * 1024, MAX_ENTRIES = 100000 };

/* The most memory that Jansson and the recording take for each byte of the file, for each object or
 * list, and for each further name or value. */
enum { COST_OF_BYTE = 4, COST_OF_CONTAINER = 320, COST_OF_ITEM = 96 };

enum { ESCAPE_BYTES = 6, PAIR_BYTES = 12 };

/* Feeds the parser, and stops it before it takes more memory than there is. */
struct source {
    FILE *file;
    int64_t bytes, room;
    bool is_in_string, is_escaped;
    const char *problem;
    struct buffer unread;
};

static const char too_large[] = "it is larger than 256MiB";

static void charge(struct source *source, struct slice block)
{
    static const int16_t costs[256] = {['{'] = COST_OF_CONTAINER,
                                       ['['] = COST_OF_CONTAINER,
                                       [','] = COST_OF_ITEM,
                                       [':'] = COST_OF_ITEM};
    source->bytes += (int64_t)block.len;
    source->room -= COST_OF_BYTE * (int64_t)block.len;
    for (size_t i = 0; i < block.len; i++) {
        source->room -= source->is_in_string ? 0 : costs[(unsigned char)block.ptr[i]];
        source->is_in_string ^= block.ptr[i] == '"' && !source->is_escaped;
        source->is_escaped = block.ptr[i] == '\\' && !source->is_escaped;
    }
}

/* Whether `text` starts with the escape of a UTF-16 surrogate, whose second digit is in `digits`.
 */
static bool is_surrogate(struct slice text, const char *digits)
{
    return text.len >= ESCAPE_BYTES && slice_is_nocase(slice_first(text, 3), "\\ud") &&
           slice_find(slice_skip(text, 3), digits) == 0;
}

/* Browsers write half a surrogate pair where they have cut a text, and Jansson refuses that. So it
 * becomes U+FFFD. A block never ends within an escape or a pair. */
static struct slice read_block(struct source *source, char *place, size_t most)
{
    struct buffer *unread = &source->unread;
    size_t wanted = most + PAIR_BYTES - unread->len;
    unread->len += fread(buffer_reserve(unread, wanted), 1, wanted, source->file);
    struct slice bytes = buffer_slice(unread);
    size_t count = 0;
    while (count < bytes.len && count + PAIR_BYTES <= most) {
        struct slice rest = slice_skip(bytes, count);
        size_t length = rest.ptr[0] == '\\' ? MIN(2, rest.len) : 1;
        bool is_half = length == 2 && is_surrogate(rest, "89abcdefABCDEF");
        bool is_pair = is_half && is_surrogate(rest, "89abAB") &&
                       is_surrogate(slice_skip(rest, ESCAPE_BYTES), "cdefCDEF");
        length = is_pair ? PAIR_BYTES : is_half ? ESCAPE_BYTES : length;
        memcpy(place + count, is_half && !is_pair ? "\\ufffd" : rest.ptr, length);
        count += length;
    }
    buffer_drop(unread, count);
    return (struct slice){place, count};
}

static size_t on_bytes_wanted(void *place, size_t most, void *context)
{
    struct source *source = context;
    struct slice block = read_block(source, place, most);
    struct slice start = source->bytes ? SLICE("") : block;
    charge(source, block);
    if (ferror(source->file))
        source->problem = strerror(errno);
    else if (source->bytes > MAX_HAR_BYTES || source->room < 0)
        source->problem = source->room < 0 ? file_too_costly : too_large;
    else if (slice_glob(SLICE("PK\3\4*"), start))
        source->problem = "it is a zip file; unpack it, and name the .har";
    else if (slice_glob(SLICE("\xFF\xFE*"), start) || slice_glob(SLICE("\xFE\xFF*"), start))
        source->problem = "it is UTF-16; save it as UTF-8";
    else if (slice_consume(&start, "\xEF\xBB\xBF"))
        memset(place, ' ', block.len - start.len);
    return source->problem ? (size_t)-1 : block.len;
}

static json_t *load(const char *path, struct buffer *why)
{
    int64_t room = file_memory_room();
    struct source source = {fopen(path, "rbe"), .room = room};
    struct stat status;
    json_error_t error = {0};
    json_t *har = NULL;
    if (!source.file || fstat(fileno(source.file), &status) != 0)
        source.problem = strerror(errno);
    else if (status.st_size > MIN(MAX_HAR_BYTES, room / COST_OF_BYTE))
        source.problem = status.st_size > MAX_HAR_BYTES ? too_large : file_too_costly;
    else
        har = json_load_callback(on_bytes_wanted, &source, JSON_ALLOW_NUL, &error);
    if (source.problem)
        complain(why, "cannot read %s: %s", path, source.problem);
    else if (!har) /* without the text that Jansson quotes, which may be a secret */
        complain(why, "%s:%d:%d: it is not JSON in UTF-8, or is cut short", path, error.line,
                 error.column);
    if (source.problem == file_too_costly)
        complain(why, "; %" PRId64 "MiB are left, and parsing takes %d times its size or more",
                 room / MIB, COST_OF_BYTE);
    if (source.file)
        fclose(source.file);
    buffer_clear(&source.unread);
    return har;
}

static void describe_entry(struct buffer *out, size_t index, const json_t *entry, const char *flaw)
{
    struct slice url =
        slice_first(slice_of(json_text_or_empty(json_object_get(entry, "request"), "url")), 200);
    const char *at = slice_find_last(slice_first(url, slice_find(url, "?#")), '@');
    /* Before an @, there may be a password. */
    url = at ? slice_skip(url, (size_t)(at - url.ptr)) : url;
    buffer_printf(out, "entry %zu (log.entries[%zu]%s", index + 1, index, url.len ? ", " : "");
    path_write_without_credentials(out, slice_first(url, slice_find(url, "?#;")));
    buffer_printf(out, "): %s", flaw);
}

/* Returns false if they do not fit in memory. */
static bool read_entries(struct recording *recording, const json_t *log, const char *path,
                         struct buffer *why)
{
    const json_t *entries = json_object_get(log, "entries");
    char *copy = xstrdup(path);
    struct har_source source = {
        dirname(copy), same_text(json_text_at(json_object_get(log, "creator"), "name"), "retryd")};
    struct buffer first = {0};
    size_t left_out = 0;
    const char *flaw = NULL;
    for (size_t i = 0; i < json_array_size(entries) && flaw != file_too_costly; i++) {
        flaw = har_read_entry(recording, json_array_get(entries, i), &source);
        if (flaw && left_out++ == 0)
            describe_entry(&first, i, json_array_get(entries, i), flaw);
    }
    if (flaw == file_too_costly)
        complain(why, "cannot read %s: %s", path, flaw);
    else if (left_out)
        complain(why, "%s: %zu of %zu entries %s left out; the first is %s", path, left_out,
                 json_array_size(entries), left_out == 1 ? "is" : "are", buffer_text(&first));
    buffer_clear(&first);
    free(copy);
    return flaw != file_too_costly;
}

struct recording *recording_read(const char *path, const struct text_list *ignored,
                                 const struct secret_names *names, struct buffer *why)
{
    json_t *har = load(path, why);
    const json_t *log = json_object_get(har, "log");
    const json_t *entries = json_object_get(log, "entries");
    if (har && !json_is_array(entries))
        complain(why, "%s is not a HAR file: it has no log.entries", path);
    if (json_array_size(entries) > MAX_ENTRIES)
        complain(why, "%s has more than %d entries", path, MAX_ENTRIES);
    struct recording *recording = why->len ? NULL : recording_new(ignored, names);
    if (recording && !read_entries(recording, log, path, why)) {
        recording_free(recording);
        recording = NULL;
    }
    json_decref(har);
    return recording;
}
