#include "retryd/base/file.h"

#include "retryd/os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 4 * 1024 * 1024,
    /* A parsed file may take this many times its size in memory. */
    PARSED_SIZE_FACTOR = 8,
    UNCHECKED_BYTES = 256 * 1024,
};

const char file_too_costly[] = "it is too large for the memory that retryd may use";

int64_t file_memory_room(void)
{
    struct memory_cap cap = os_memory_cap();
    return cap.limit ? MAX(0, cap.left - cap.limit / 4)
                     : (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
}

/* Asking the system costs more than reading a small file, of which a HAR can name thousands. */
static bool fits_in_memory(int64_t size)
{
    static _Thread_local int64_t unchecked_bytes;
    unchecked_bytes += size;
    if (unchecked_bytes < UNCHECKED_BYTES)
        return true;
    unchecked_bytes = 0;
    return PARSED_SIZE_FACTOR * MAX(size, UNCHECKED_BYTES) <= file_memory_room();
}

const char *file_read(const char *path, struct buffer *content)
{
    static const char too_large[] = "it is larger than 4MiB";
    struct stat status;
    int64_t size = stat(path, &status) == 0 ? status.st_size : 0;
    if (size > MAX_FILE_BYTES)
        return too_large;
    if (!fits_in_memory(size))
        return file_too_costly;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return strerror(errno);
    char block[8192];
    size_t count = 0;
    while (content->len <= MAX_FILE_BYTES && (count = fread(block, 1, sizeof block, file)) > 0)
        buffer_add(content, (struct slice){block, count});
    const char *why = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    return content->len > MAX_FILE_BYTES ? too_large : why;
}

const char *file_write(const char *path, struct slice content)
{
    FILE *file = fopen(path, "wbe");
    bool written = file && fwrite(content.ptr, 1, content.len, file) == content.len;
    return file && fclose(file) == 0 && written ? NULL : strerror(errno);
}

const char *file_write_private(const char *path, struct slice content)
{
    struct stat status;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return strerror(errno);
    /* The mode of a terminal or of /dev/null is not ours to change. */
    bool is_private =
        fstat(fd, &status) == 0 && (!S_ISREG(status.st_mode) || fchmod(fd, 0600) == 0);
    const char *why = is_private ? file_write(path, content) : strerror(errno);
    close(fd);
    return why;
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
