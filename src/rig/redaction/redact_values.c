/* Replaces a value, or looks for secrets in the text that it holds. */
#include "redactor.h"

static void scan_inside(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    redactor->depth++;
    redactor->scan_nested(redactor, secrecy, value);
    redactor->depth--;
}

void scan_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (!redactor_settle(redactor, secrecy, value))
        scan_inside(redactor, secrecy, value);
}

struct blob *scan_copy(const struct redactor *redactor, enum secrecy secrecy, struct slice copy)
{
    struct redactor inner = redactor_within(redactor, copy);
    scan_inside(&inner, secrecy, copy);
    return redactor_changes(&inner, copy);
}

void scan_again(struct redactor *redactor, enum secrecy secrecy, struct slice span,
                const struct blob *draft)
{
    struct slice text = draft ? blob_slice(draft) : span;
    struct redactor plain = redactor_within(redactor, text);
    plain.is_rereading = true;
    struct blob *changed = scan_copy(&plain, secrecy, text);
    if (changed || draft)
        redactor_replace(redactor, span, changed ? blob_slice(changed) : text);
    blob_release(changed);
}
