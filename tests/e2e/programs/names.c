/* Preloaded, it stands for a name service that DNS knows nothing of: printer.local is 127.0.0.1,
 * names that start with "hang" are never answered, and there is no other. */
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    (void)service, (void)hints;
    static struct sockaddr_in address = {.sin_family = AF_INET};
    static struct addrinfo only = {.ai_family = AF_INET, .ai_addr = (struct sockaddr *)&address};
    while (strncmp(name, "hang", 4) == 0)
        pause();
    if (strcmp(name, "printer.local") != 0)
        return EAI_NONAME;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    *found = &only;
    return 0;
}

void freeaddrinfo(struct addrinfo *found)
{
    (void)found;
}
