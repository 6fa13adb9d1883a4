#include "junit.h"

#include "cli.h"

static void add_as_xml(struct buffer *out, struct slice text)
{
    while (text.len) {
        size_t plain = slice_find(text, "<>&\"\n");
        buffer_add_printable(out, slice_first(text, plain));
        if (plain < text.len)
            buffer_printf(out, text.ptr[plain] == '\n' ? "%c" : "&#%d;", text.ptr[plain]);
        text = slice_skip(text, plain + 1);
    }
}

static void add_element(struct buffer *out, const char *name, const char *message,
                        struct slice text)
{
    buffer_printf(out, "<%s%s", name, message ? " message=\"" : "");
    add_as_xml(out, slice_of(message ? message : ""));
    buffer_add_text(out, message ? "\">" : ">");
    add_as_xml(out, text);
    buffer_printf(out, "</%s>", name);
}

void junit_add(struct junit *junit, struct junit_case test)
{
    struct buffer *out = &junit->cases;
    buffer_printf(out, "  <testcase classname=\"retryd.%s\" name=\"", junit->name);
    add_as_xml(out, slice_of(test.name));
    buffer_add_text(out, "\">");
    if (test.message)
        add_element(out, test.is_skipped ? "skipped" : "failure", test.message, test.details);
    if (test.output.len)
        add_element(out, "system-out", NULL, test.output);
    buffer_add_text(out, "</testcase>\n");
    junit->count++;
    junit->failures += test.message && !test.is_skipped;
    junit->skipped += test.is_skipped;
}

int junit_write(struct junit *junit, const char *path)
{
    char *xml = xformat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                        "<testsuite name=\"retryd %s\" tests=\"%d\" failures=\"%d\" "
                        "errors=\"0\" skipped=\"%d\">\n%s</testsuite>\n",
                        junit->name, junit->count, junit->failures, junit->skipped,
                        buffer_text(&junit->cases));
    int status = path ? write_file(path, slice_of(xml)) : EXIT_SUCCESS;
    buffer_clear(&junit->cases);
    free(xml);
    return status;
}
