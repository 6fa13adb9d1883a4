/* Collects the errors and warnings that loading a configuration finds. */
#include "settings.h"

#include "retryd/classify/shown_urls.h"

#include <ctype.h>

enum { MAX_NOTES = 100, MAX_NOTE_LENGTH = 600 };

static char *escaped(struct slice text)
{
    struct buffer out = {0};
    for (; text.len; text = slice_skip(text, 1))
        (iscntrl((unsigned char)text.ptr[0]) ? buffer_add_printable
                                             : buffer_add)(&out, slice_first(text, 1));
    return buffer_take_text(&out);
}

void note_add(struct config_notes *notes, enum severity severity, size_t order, const char *origin,
              const char *format, ...)
{
    notes->errors += severity == ERROR;
    if (notes->count == MAX_NOTES)
        return;
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    char *shown = message_without_credentials(buffer_text(&message));
    struct config_note note = {
        .order = order,
        .is_error = severity == ERROR,
        .origin = escaped(slice_of(origin)),
        .message = escaped(slice_shorten(slice_of(shown), MAX_NOTE_LENGTH)),
    };
    note.text = xformat("%s: %s%s", note.origin, note.is_error ? "" : "warning: ", note.message);
    free(shown);
    buffer_clear(&message);

    notes->items = array_extend(notes->items, notes->count, sizeof *notes->items);
    size_t at = notes->count++;
    for (; at > 0 && notes->items[at - 1].order > order; at--)
        notes->items[at] = notes->items[at - 1];
    notes->items[at] = note;
}

void config_notes_clear(struct config_notes *notes)
{
    for (size_t i = 0; i < notes->count; i++) {
        free(notes->items[i].origin);
        free(notes->items[i].message);
        free(notes->items[i].text);
    }
    free(notes->items);
    *notes = (struct config_notes){0};
}
