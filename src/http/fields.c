#include "retryd/http/fields.h"

/* A packed field is this struct, then the name, then the value. */
struct lengths {
    uint32_t name, value;
};

void fields_add(struct fields *fields, struct slice name, struct slice value)
{
    struct lengths lengths = {(uint32_t)name.len, (uint32_t)value.len};
    buffer_add(&fields->packed, (struct slice){(const char *)&lengths, sizeof lengths});
    buffer_add(&fields->packed, name);
    buffer_add(&fields->packed, value);
}

void fields_printf(struct fields *fields, const char *name, const char *format, ...)
{
    struct buffer value = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&value, format, arguments);
    va_end(arguments);
    fields_add(fields, slice_of(name), buffer_slice(&value));
    buffer_clear(&value);
}

void fields_add_packed(struct fields *fields, struct slice packed)
{
    buffer_add(&fields->packed, packed);
}

void fields_clear(struct fields *fields)
{
    buffer_clear(&fields->packed);
}

struct slice fields_packed(const struct fields *fields)
{
    return buffer_slice(&fields->packed);
}

bool fields_next(struct slice *packed, struct field *field)
{
    struct lengths lengths;
    if (packed->len == 0)
        return false;
    memcpy(&lengths, packed->ptr, sizeof lengths);
    field->name = (struct slice){packed->ptr + sizeof lengths, lengths.name};
    field->value = (struct slice){field->name.ptr + lengths.name, lengths.value};
    *packed = slice_skip(*packed, sizeof lengths + lengths.name + lengths.value);
    return true;
}

struct slice fields_find(struct slice packed, struct slice name)
{
    for (struct field field; fields_next(&packed, &field);)
        if (slice_equal_nocase(field.name, name))
            return field.value;
    return (struct slice){0};
}
