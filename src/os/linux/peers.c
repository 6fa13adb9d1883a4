#include "retryd/os/peers.h"

#include <errno.h>
#include <glob.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STATE_LISTEN = 10, V4_OFFSET = 12 /* in a mapped address */ };

/* ---- One socket ---- */

/* Returns 0 or an errno value. The kernel has answered by the time that send() returns. */
static int ask(int kernel, __u16 flags, struct inet_diag_req_v2 body, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | flags}, body};
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg found;
            int error; /* negative */
        };
    } answer = {0};
    if (send(kernel, &question, sizeof question, 0) < 0 ||
        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) < 0)
        return errno;
    *found = answer.found;
    return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? 0 : -answer.error;
}

/* Asked for one socket, a kernel without tcp_diag says that there is no such socket. So this asks
 * for all sockets that are in no state, which is an empty list or an error. */
enum socket_source os_open_socket_source(int *kernel)
{
    *kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (*kernel < 0)
        return SOCKETS_LISTED;
    if (ask(*kernel, NLM_F_DUMP, (struct inet_diag_req_v2){AF_INET, IPPROTO_TCP},
            &(struct inet_diag_msg){0}) == 0)
        return SOCKETS_DESCRIBED;
    close(*kernel);
    *kernel = -1;
    return SOCKETS_LISTED;
}

int os_describe_socket(int kernel, const struct socket_ends *ends, struct socket_owner *owner)
{
    size_t offset = IN6_IS_ADDR_V4MAPPED(&ends->local_ip) ? V4_OFFSET : 0;
    struct inet_diag_req_v2 question = {
        offset ? AF_INET : AF_INET6, IPPROTO_TCP,
        .id = {ends->local_port, ends->remote_port,
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct inet_diag_msg found = {0};
    memcpy(question.id.idiag_src, ends->local_ip.s6_addr + offset, sizeof ends->local_ip - offset);
    memcpy(question.id.idiag_dst, ends->remote_ip.s6_addr + offset, sizeof ends->local_ip - offset);
    int error = ask(kernel, 0, question, &found);
    *owner = (struct socket_owner){found.idiag_uid, found.idiag_inode};
    /* For want of the connection, the kernel describes the listener that would take it. */
    return !error && found.idiag_state == STATE_LISTEN && ends->remote_port ? ENOENT : error;
}

/* ---- All sockets ---- */

/* Reads ADDRESS:PORT. The address is one or four words in hex, each as it lies in memory. */
static void read_end(const char *text, struct in6_addr *ip, in_port_t *port)
{
    enum { WORD_DIGITS = 8 };
    size_t digits = strcspn(text, ":");
    size_t words = digits == WORD_DIGITS ? 1 : digits / WORD_DIGITS;
    *ip = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff}};
    for (size_t i = 0; i < words; i++) {
        char word[WORD_DIGITS + 1] = "";
        memcpy(word, text + i * WORD_DIGITS, WORD_DIGITS);
        ip->s6_addr32[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
    }
    *port = htons((uint16_t)strtoul(text + digits + 1, NULL, 16));
}

/* Returns false for the heading. */
static bool read_row(const char *line, struct socket_ends *ends, struct socket_owner *owner)
{
    char local[38], remote[38], state[3], user[11], inode[21];
    if (sscanf(line, " %*[0-9]: %37s %37s %2s %*s %*s %*s %10s %*s %20s", local, remote, state,
               user, inode) != 5)
        return false;
    *ends = (struct socket_ends){0};
    read_end(local, &ends->local_ip, &ends->local_port);
    if (strtol(state, NULL, 16) != STATE_LISTEN)
        read_end(remote, &ends->remote_ip, &ends->remote_port);
    *owner = (struct socket_owner){(uid_t)strtoul(user, NULL, 10), strtoull(inode, NULL, 10)};
    return true;
}

/* The system unit's sandbox hides /proc/net, but not /proc/self/net. */
int os_list_sockets(void (*take)(void *context, const struct socket_ends *ends,
                                 const struct socket_owner *owner),
                    void *context)
{
    static const char *const paths[] = {"/proc/self/net/tcp", "/proc/self/net/tcp6"};
    int error = 0;
    for (size_t is_v6 = 0; is_v6 < 2 && !error; is_v6++) {
        FILE *file = fopen(paths[is_v6], "re");
        if (!file)
            return is_v6 && errno == ENOENT ? 0 : errno; /* a kernel need not have IPv6 */
        struct socket_ends ends;
        struct socket_owner owner;
        for (char line[256]; fgets(line, sizeof line, file);)
            if (read_row(line, &ends, &owner))
                take(context, &ends, &owner);
        error = ferror(file) ? errno : 0;
        fclose(file);
    }
    return error;
}

/* ---- Our descendants ---- */

static bool descends_from_us(long process)
{
    while (process > 1 && process != getpid()) {
        char text[256] = "";
        snprintf(text, sizeof text, "/proc/%ld/stat", process);
        FILE *file = fopen(text, "re");
        const char *after_name = file && fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
        if (file)
            fclose(file);
        process = after_name ? strtol(after_name + strlen(") S"), NULL, 10) : 0;
    }
    return process == getpid();
}

static bool holds_socket(const char *process, ino_t inode)
{
    char pattern[64];
    glob_t found = {0};
    struct stat status;
    bool holds = false;
    snprintf(pattern, sizeof pattern, "%s/fd/*", process);
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !holds; i++)
        holds = stat(found.gl_pathv[i], &status) == 0 && S_ISSOCK(status.st_mode) &&
                status.st_ino == inode;
    globfree(&found);
    return holds;
}

bool os_descendant_holds_socket(uint64_t inode)
{
    glob_t processes = {0};
    bool holds = false;
    glob("/proc/[1-9]*", GLOB_NOSORT, NULL, &processes);
    for (size_t i = 0; i < processes.gl_pathc && !holds; i++) {
        long process = strtol(processes.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        holds = process != getpid() && descends_from_us(process) &&
                holds_socket(processes.gl_pathv[i], inode);
    }
    globfree(&processes);
    return holds;
}

void os_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
}
