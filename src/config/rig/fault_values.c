/* Keys of a fault: what it does, and what it answers. */
#include "values/types.h"

#include "retryd/base/file.h"
#include "retryd/http/credential.h"
#include "retryd/http/header.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { MAX_STEPS = 1000, MAX_HEADERS = 100 };

static const struct {
    const char *name;
    const char *expected; /* of its amount, if it has one */
    bool (*parse)(struct slice text, int64_t *amount);
    struct short_text (*format)(int64_t amount);
    int64_t least, most;
} actions[FAULT_KIND_COUNT] = {
    // clang-format off
    [FAULT_NONE]           = {""},
    [FAULT_STATUS]         = {"status", "a status from 200 to 599, as in `status 503`", slice_to_number, NULL, 200, LAST_STATUS},
    [FAULT_REFUSE]         = {"refuse"},
    [FAULT_RESET]          = {"reset"},
    [FAULT_HANG]           = {"hang"},
    [FAULT_DNS]            = {"dns"},
    [FAULT_CUT]            = {"cut", "a size with its unit, as in `cut 10KiB`", size_parse, size_format, 0, 1024 * GIB},
    [FAULT_DELAY]          = {"delay", "a duration up to 24h with its unit, as in `delay 2s`", duration_parse, duration_format, 0, LONGEST_WAIT},
    [FAULT_LOSE_RESPONSE]  = {"lose-response"},
    [FAULT_DELAY_RESPONSE] = {"delay-response", "a duration up to 24h with its unit, as in `delay-response 2s`", duration_parse, duration_format, 0, LONGEST_WAIT},
    [FAULT_DRIP]           = {"drip", "a bandwidth of 8bit or more, as in `drip 1kbit`", bandwidth_parse, bandwidth_format, 8, 100000000000},
    [FAULT_CUT_UPLOAD]     = {"cut-upload", "a size with its unit, as in `cut-upload 10KiB`", size_parse, size_format, 0, 1024 * GIB},
    [FAULT_GRPC]           = {"grpc", "a gRPC error status, as in `grpc unavailable` or `grpc 14`", grpc_code_parse, NULL, 1, GRPC_CODE_COUNT - 1},
    [FAULT_PASS]           = {"pass"},
    // clang-format on
};

const char *fault_kind_name(enum fault_kind kind)
{
    return actions[kind].name;
}

static bool read_action(struct slice text, struct fault_action *action, struct buffer *why)
{
    struct slice word = first_word(&text);
    for (int kind = FAULT_STATUS; kind < FAULT_KIND_COUNT; kind++) {
        if (!slice_is_nocase(word, actions[kind].name) || (!actions[kind].parse && text.len))
            continue;
        *action = (struct fault_action){kind};
        return !actions[kind].parse ||
               (actions[kind].parse(text, &action->amount) &&
                action->amount >= actions[kind].least && action->amount <= actions[kind].most) ||
               complain(why, "expected %s", actions[kind].expected);
    }
    return complain(why, "expected %s", type_action.name);
}

static bool parse_action(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    (void)option;
    struct fault_action *action = field;
    *action = (struct fault_action){FAULT_NONE};
    return text.len == 0 ||
           (read_action(text, action, why) &&
            (action->kind != FAULT_PASS || complain(why, "`pass` is only a step of a sequence")));
}

static void format_action(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const struct fault_action *action = field;
    buffer_add_text(out, fault_kind_name(action->kind));
    if (action->kind == FAULT_STATUS)
        buffer_printf(out, " %" PRId64, action->amount);
    else if (action->kind == FAULT_GRPC)
        buffer_printf(out, " %s", grpc_code_names[action->amount]);
    else if (actions[action->kind].format)
        buffer_printf(out, " %s", actions[action->kind].format(action->amount).text);
}

static bool parse_sequence(const struct option_info *option, struct slice text, void *field,
                           struct buffer *why)
{
    (void)option;
    struct fault_sequence *sequence = field;
    for (struct slice item; slice_next_item(&text, ",", &item);) {
        if (sequence->count == MAX_STEPS)
            return complain(why, "it has more than %d steps", MAX_STEPS);
        sequence->steps = array_extend(sequence->steps, sequence->count, sizeof *sequence->steps);
        if (!read_action(item, &sequence->steps[sequence->count++], why))
            return complain(why, ", in step %zu", sequence->count);
    }
    return true;
}

static void format_sequence(const struct option_info *option, const void *field, struct buffer *out)
{
    const struct fault_sequence *sequence = field;
    for (size_t i = 0; i < sequence->count; i++) {
        buffer_add_text(out, i ? ", " : "");
        format_action(option, &sequence->steps[i], out);
    }
}

static void clear_sequence(void *field)
{
    free(((struct fault_sequence *)field)->steps);
    *(struct fault_sequence *)field = (struct fault_sequence){0};
}

static bool is_header_line(struct slice text, struct slice *name, struct buffer *why)
{
    return (slice_cut(&text, ':', name) && is_token(*name) && !has_control_character(text)) ||
           complain(why, "expected NAME: VALUE, as in `Content-Type: application/json`");
}

/* REDACTED stands for any value, so a condition that the API has shown can be given back. */
static bool parse_condition(const struct option_info *option, struct slice text, void *field,
                            struct buffer *why)
{
    struct buffer glob = {0};
    size_t name_length = option->flags & HOLDS_HEADER ? slice_find(text, ":") : 0;
    buffer_add(&glob, slice_first(text, name_length));
    redacted_write_glob(&glob, slice_skip(text, name_length));
    parse_text(option, buffer_slice(&glob), field, why);
    buffer_clear(&glob);
    return true;
}

static bool parse_header(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    return (text.len == 0 || is_header_line(text, &(struct slice){0}, why)) &&
           parse_condition(option, text, field, why);
}

static bool parse_headers(const struct option_info *option, struct slice text, void *field,
                          struct buffer *why)
{
    (void)option;
    struct slice name;
    if (text.len == 0 || !is_header_line(text, &name, why))
        return text.len == 0;
    if (header_named(name) == HEADER_CONTENT_LENGTH || header_is_hop_by_hop(header_named(name)))
        return complain(why, "retryd frames the answer itself; leave %.*s out", SLICE_ARG(name));
    if (((struct text_list *)field)->count == MAX_HEADERS)
        return complain(why, "there are more than %d headers", MAX_HEADERS);
    text_list_add(field, text);
    return true;
}

static bool parse_blob(const struct option_info *option, struct slice text, void *field,
                       struct buffer *why)
{
    (void)option, (void)why;
    *(struct blob **)field = text.len ? blob_new(text) : NULL;
    return true;
}

static void format_blob(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    buffer_add(out, blob_slice(*(struct blob *const *)field));
}

static void clear_blob(void *field)
{
    blob_release(*(struct blob **)field);
    *(struct blob **)field = NULL;
}

static bool answers(struct fault_action action)
{
    return action.kind == FAULT_STATUS || action.kind == FAULT_GRPC;
}

void fault_verify(const struct named *named, struct buffer *why)
{
    const struct fault *fault = (const struct fault *)named;
    bool has_answer = answers(fault->action);
    for (size_t i = 0; i < fault->sequence.count; i++)
        has_answer |= answers(fault->sequence.steps[i]);
    if (!fault->action.kind == !fault->sequence.count)
        complain(why, fault->action.kind ? "it has both `action` and `sequence`"
                                         : "the key `action` is missing");
    else if (fault->body && fault->body_file)
        complain(why, "it has both `body` and `body_file`");
    else if (!has_answer && (fault->body || fault->body_file || fault->headers.count))
        complain(why, "a body or a header needs the action `status` or `grpc`");
}

bool fault_read_body(struct fault *fault, struct buffer *why)
{
    struct buffer content = {0};
    struct stat status;
    if (!fault->body_file)
        return true;
    const char *problem = stat(fault->body_file, &status) == 0 && !S_ISREG(status.st_mode)
                              ? "it is not a plain file"
                              : file_read(fault->body_file, &content);
    fault->file_body = blob_new(buffer_slice(&content));
    buffer_clear(&content);
    return !problem || complain(why, "body_file: cannot read %s: %s", fault->body_file, problem);
}

const struct value_type type_action = {
    "`status CODE`, `refuse`, `reset`, `hang`, `dns`, `cut SIZE`, `delay DURATION`, "
    "`lose-response`, "
    "`delay-response DURATION`, `drip BANDWIDTH`, `cut-upload SIZE` or `grpc CODE`",
    parse_action, format_action};
const struct value_type type_sequence = {"actions and `pass`, between commas", parse_sequence,
                                         format_sequence, clear_sequence};
const struct value_type type_text = {"text", parse_text, format_text, clear_text};
const struct value_type type_parameter = {"text", parse_condition, format_text, clear_text};
const struct value_type type_blob = {"text", parse_blob, format_blob, clear_blob};
const struct value_type type_header = {"NAME: VALUE", parse_header, format_text, clear_text};
const struct value_type type_headers = {"NAME: VALUE", parse_headers, format_text_list,
                                        text_list_clear, true};
