/* What can be typed where, for completions/common.in. Each topic is a list of WORD[:MEANING]. */
#include "parts.h"

#include "cli.h"
#include "types.h"

#include <ctype.h>

/* Later operands are completed like this one. */
enum { LAST_POSITION = 2 };

static void add_quoted(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '\'')
            buffer_add_text(out, "'\\''");
        else if (text.ptr[i] != '`')
            buffer_add(out, (struct slice){text.ptr + i, 1});
    }
}

/* A menu has room for the first sentence only. */
static struct slice first_sentence(const char *text)
{
    size_t len = 0;
    while (text[len] && !(text[len] == '.' && (text[len + 1] == ' ' || !text[len + 1])))
        len++;
    return (struct slice){text, len};
}

static void add_word(struct buffer *words, struct slice word, const char *meaning)
{
    buffer_add_text(words, " \\\n        '");
    add_quoted(words, word);
    buffer_add_text(words, *meaning ? ":" : "");
    add_quoted(words, first_sentence(meaning));
    buffer_add_text(words, "'");
}

/* Empties `words`, and adds nothing if there were none. */
PRINTF_LIKE(3)
static void add_topic(struct buffer *out, struct buffer *words, const char *name, ...)
{
    if (!words->len)
        return;
    va_list arguments;
    va_start(arguments, name);
    buffer_add_text(out, "    '");
    buffer_vprintf(out, name, arguments);
    buffer_printf(out, "') printf '%%s\\n'%s ;;\n", buffer_text(words));
    va_end(arguments);
    buffer_clear(words);
}

static void add_keys(struct buffer *words, const char *section, const struct option_info *option)
{
    for (; option->key; option++) {
        char *word = xformat("%s%s%s=", section, *section ? "." : "", option->key);
        add_word(words, slice_of(word), option->help);
        free(word);
    }
}

static void add_networks(struct buffer *words)
{
    for (const struct network *network = builtin_networks; network->named.name; network++)
        add_word(words, slice_of(network->named.name), "");
}

static void add_values(struct buffer *words, const struct option_info *option)
{
    for (const char *const *word = option->words; word && *word; word++)
        add_word(words, slice_of(*word), "");
    if (option->type == &type_network_name)
        add_networks(words);
    bool is_switch = option->type == &type_switch || option->type == &type_auto_switch;
    if (is_switch)
        add_word(words, SLICE("on"), "");
    if (is_switch || option->flags & MAY_BE_OFF)
        add_word(words, SLICE("off"), "");
    if (option->flags & MAY_BE_AUTO)
        add_word(words, SLICE("auto"), "");
}

static void add_setting_topics(struct buffer *out)
{
    struct buffer keys = {0};
    struct buffer words = {0};
    for (const struct section_info *section = config_sections; section->name; section++) {
        if (section->named_size)
            continue;
        add_keys(&keys, section->name, section->options);
        for (const struct option_info *option = section->options; option->key; option++) {
            if (option->type == &type_path)
                add_word(&words, SLICE("FILE"), "");
            else
                add_values(&words, option);
            add_topic(out, &words, "value %s.%s", section->name, option->key);
        }
    }
    add_topic(out, &keys, "keys");
}

/* The choices in a flag's help, as in "a (the default), b or c". */
static void add_choices(struct buffer *words, const char *help)
{
    for (struct slice rest = slice_of(help), word; slice_next_item(&rest, ", ", &word);) {
        if (slice_is(word, "For"))
            rest = slice_skip(rest, slice_find(rest, ":") + 1);
        else if (!slice_is(word, "or"))
            add_word(words, slice_first(word, slice_find(word, ".")), "");
    }
}

/* Every flag that takes an argument has a topic: its choices, or else the argument's name. */
static void add_argument_topics(struct buffer *out)
{
    struct buffer words = {0};
    for (const struct flag_info *flag = flag_table; flag < flag_table + FLAG_COUNT; flag++) {
        if (!flag->argument)
            continue;
        if (flag == &flag_table[FLAG_FORMAT])
            add_choices(&words, flag->help);
        else
            add_word(&words, slice_of(is_one_of(flag->argument, "FILE PATH") ? "FILE" : ""), "");
        if (flag->letter)
            add_topic(out, &words, "argument -%c' | 'argument --%s", flag->letter, flag->name);
        else
            add_topic(out, &words, "argument --%s", flag->name);
    }
}

/* One word of a usage line, such as "init|path", "PROFILE" or "side=SIDE". */
static void add_operand(struct buffer *words, struct slice operand)
{
    if (slice_is(operand, "PROFILE"))
        add_networks(words);
    if (slice_is(operand, "KEY=VALUE..."))
        add_keys(words, "", fault_options);
    for (struct slice word; slice_next_item(&operand, "|", &word);)
        if (islower((unsigned char)word.ptr[0]) || slice_is(word, "--"))
            add_word(words, slice_first(word, slice_find(word, "=") + 1), "");
}

/* A lone | starts another form of the command. Settings come last, in any order. */
static void add_operands(struct buffer *words, const struct command *command, int position)
{
    int at = 0;
    for (struct slice rest = slice_of(command->operands), word;
         slice_next_item(&rest, " []", &word);) {
        bool is_setting = slice_find(word, "=") < word.len;
        if (at == position || (is_setting && at < position))
            add_operand(words, word);
        at = slice_is(word, "|") ? 0 : at + !is_setting;
    }
}

static void add_command_topics(struct buffer *out, const struct command *command)
{
    struct buffer words = {0};
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        char *word = xformat("--%s", flag_table[flag].name);
        if ((command->flags | WITH(FLAG_HELP)) & WITH(flag))
            add_word(&words, slice_of(word), flag_table[flag].help);
        free(word);
    }
    add_topic(out, &words, "flags %s", command->name);
    for (int position = 0; position <= LAST_POSITION; position++) {
        add_operands(&words, command, position);
        add_topic(out, &words, "operand %s %d", command->name, position);
    }
}

void shell_topics(struct buffer *out)
{
    struct buffer names = {0};
    for (const struct command *const *command = command_table; *command; command++) {
        if (*(*command)->name)
            add_word(&names, slice_of((*command)->name), (*command)->summary);
        add_command_topics(out, *command);
    }
    add_topic(out, &names, "commands");
    add_argument_topics(out);
    add_setting_topics(out);
}
