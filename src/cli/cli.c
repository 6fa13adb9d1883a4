/* What commands have in common: messages and output. */
#include "cli.h"

#include "retryd/base/file.h"

#include <stdio.h>

static void __attribute__((format(printf, 1, 0))) print_error(const char *format, va_list arguments)
{
    struct buffer message = {0};
    buffer_vprintf(&message, format, arguments);
    fprintf(stderr, "retryd: %s\n", buffer_text(&message));
    buffer_clear(&message);
}

int usage_error(const struct invocation *invocation, const char *format, ...)
{
    const char *name = invocation->command->name;
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    fprintf(stderr, "See `retryd %s%s--help`.\n", name, *name ? " " : "");
    return EXIT_USAGE;
}

int failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int write_file(const char *path, struct slice content)
{
    const char *problem = file_write(path, content);
    return problem ? failure("cannot write %s: %s", path, problem) : EXIT_SUCCESS;
}

void print_json(json_t *json)
{
    json_dumpf(must(json), stdout, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(json);
}

void print_as_asked(const struct invocation *invocation, json_t *json,
                    void (*print)(const json_t *))
{
    if (flag_given(invocation, FLAG_JSON))
        print_json(json_incref(json));
    else
        print(json);
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

void write_shell_word(struct buffer *out, const char *text)
{
    static const byte_set plain = {
        ['+' ... ':'] = 1, ['a' ... 'z'] = 1, ['@' ... 'Z'] = 1, ['='] = 1, ['_'] = 1};
    struct slice rest = slice_of(text);
    const char *quote = rest.len && slice_span(rest, plain) == rest.len ? "" : "'";
    buffer_add_text(out, quote);
    for (struct slice piece; rest.len;) {
        bool more = slice_cut(&rest, '\'', &piece);
        buffer_printf(out, "%.*s%s", SLICE_ARG(piece), more ? "'\\''" : "");
    }
    buffer_add_text(out, quote);
}
