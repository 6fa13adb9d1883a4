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

static struct buffer *begin_case(struct junit *junit, const char *name)
{
    struct buffer *out = &junit->cases;
    buffer_printf(out, "  <testcase classname=\"retryd.%s\" name=\"", junit->name);
    add_as_xml(out, slice_of(name));
    buffer_add_text(out, "\">");
    junit->count++;
    return out;
}

void junit_skip(struct junit *junit, const char *name)
{
    buffer_add_text(begin_case(junit, name), "<skipped/></testcase>\n");
}

void junit_add(struct junit *junit, const char *name, const char *message, struct slice details)
{
    struct buffer *out = begin_case(junit, name);
    if (message) {
        buffer_add_text(out, "<failure message=\"");
        add_as_xml(out, slice_of(message));
        buffer_add_text(out, "\">");
        add_as_xml(out, details);
        buffer_add_text(out, "</failure>");
    }
    buffer_add_text(out, "</testcase>\n");
    junit->failures += message != NULL;
}

int junit_write(struct junit *junit, const char *path)
{
    char *xml = xformat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                        "<testsuite name=\"retryd %s\" tests=\"%d\" failures=\"%d\" "
                        "errors=\"0\">\n%s</testsuite>\n",
                        junit->name, junit->count, junit->failures, buffer_text(&junit->cases));
    int status = path ? write_file(path, slice_of(xml)) : EXIT_SUCCESS;
    buffer_clear(&junit->cases);
    free(xml);
    return status;
}
