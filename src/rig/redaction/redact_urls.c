/* Finds the secrets in URLs and in forms. */
#include "redactor.h"

#include <event2/http.h>

enum { SHORTEST_OAUTH_CODE = 6 };

static void replace_escaped(struct redactor *redactor, struct slice span, struct slice with)
{
    char *escaped = must(evhttp_uriencode(with.ptr, (ev_ssize_t)with.len, 0));
    redactor_replace(redactor, span, slice_of(escaped));
    free(escaped);
}

void scan_parameter_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (!has_part(value, "%")) {
        scan_value(redactor, secrecy, value);
    } else if (!redactor_settle(redactor, secrecy, value)) {
        char *room = xmemdup(value.ptr, value.len);
        for (char *plus = room; (plus = memchr(plus, '+', (size_t)(room + value.len - plus)));)
            *plus = ' ';
        struct blob *changed =
            scan_copy(redactor, secrecy, url_unescape((struct slice){room, value.len}, room));
        if (changed)
            replace_escaped(redactor, value, blob_slice(changed));
        blob_release(changed);
        free(room);
    }
}

void scan_parameters(struct redactor *redactor, struct slice rest, const char *separators)
{
    bool was_oauth = redactor->is_oauth;
    bool is_oauth = was_oauth || has_part(rest, "state=") || has_part(rest, "redirect_uri=");
    for (struct slice item, name; slice_next_item(&rest, separators, &item);) {
        struct slice value = item;
        /* A bare word may be a token, and so may base64 that ends in padding. */
        bool is_bare = !slice_cut(&value, '=', &name) || value.len == 0 || value.ptr[0] == '=';
        /* A postal address has a code and a state too, but they are short. */
        redactor->is_oauth = is_oauth && value.len >= SHORTEST_OAUTH_CODE;
        if (is_bare && segment_is_credential(SLICE(""), name))
            redactor_settle(redactor, SECRECY_ALWAYS, item);
        else
            scan_parameter_value(redactor, redactor_judge(redactor, SECRECY_UNKNOWN, name), value);
    }
    redactor->is_oauth = was_oauth;
}

static void scan_path(struct redactor *redactor, struct slice path)
{
    for (struct slice rest = path; rest.len; rest = slice_skip(rest, 1)) {
        struct slice before = slice_first(path, path.len - rest.len);
        struct slice segment = take_bytes(&rest, slice_find(rest, "/;"));
        struct slice value = segment;
        struct slice name;
        bool is_named = slice_cut(&value, '=', &name);
        enum secrecy secrecy =
            is_named ? redactor_judge(redactor, SECRECY_UNKNOWN, name) : SECRECY_UNKNOWN;
        if (redactor_is_secret(redactor, secrecy, value)) {
            redactor_note(redactor, secrecy, value);
            redactor_replace(redactor, value, SLICE(REDACTED));
        } else if (!redactor->how.keeps_path && segment_is_credential(before, segment)) {
            redactor_note(redactor, secrecy, segment);
            redactor_replace(redactor, slice_skip(segment, segment_shown_part(segment).len),
                             SLICE("-" REDACTED));
        }
    }
}

static void scan_authority(struct redactor *redactor, struct slice authority)
{
    const char *at = slice_find_last(authority, '@');
    struct slice password = slice_first(authority, at ? (size_t)(at - authority.ptr) : 0);
    struct slice user;
    slice_cut(&password, ':', &user);
    redactor_settle(redactor, SECRECY_DOUBTFUL, user);
    redactor_settle(redactor, SECRECY_PASSWORD, password);
}

void scan_url(struct redactor *redactor, struct slice url)
{
    struct slice rest = slice_skip(url, slice_find(url, "/?#"));
    if (slice_consume(&rest, "//"))
        scan_authority(redactor, take_bytes(&rest, slice_find(rest, "/?#")));
    else
        rest = url;
    scan_path(redactor, take_bytes(&rest, slice_find(rest, "?#")));
    scan_parameters(redactor, slice_skip(rest, 1), "&#");
}
