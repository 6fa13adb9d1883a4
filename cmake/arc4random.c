/* glibc has these only from 2.36 on. The portable binary's static libraries call them. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_AT_ONCE = 256 };

void arc4random_buf(void *bytes, size_t count)
{
    for (size_t done = 0; done < count; done += MOST_AT_ONCE)
        if (getentropy((char *)bytes + done, MIN(count - done, MOST_AT_ONCE)) != 0)
            abort();
}

uint32_t arc4random(void)
{
    uint32_t number = 0;
    arc4random_buf(&number, sizeof number);
    return number;
}
