#include "retryd/base/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 4 * 1024 * 1024 };

const char *file_read_up_to(const char *path, size_t most, struct buffer *content)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return strerror(errno);
    char block[8192];
    size_t count = 0;
    while (content->len <= most && (count = fread(block, 1, sizeof block, file)) > 0)
        buffer_add(content, (struct slice){block, count});
    const char *why = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    return why;
}

const char *file_read(const char *path, struct buffer *content)
{
    const char *why = file_read_up_to(path, MAX_FILE_BYTES, content);
    return content->len > MAX_FILE_BYTES ? "it is larger than 4MiB" : why;
}

const char *file_write(const char *path, struct slice content)
{
    FILE *file = fopen(path, "wbe");
    bool written = file && fwrite(content.ptr, 1, content.len, file) == content.len;
    return file && fclose(file) == 0 && written ? NULL : strerror(errno);
}

bool file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

void file_make_folders_above(const char *path)
{
    char *copy = xstrdup(path);
    for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0700);
        *slash = '/';
    }
    free(copy);
}
