#include "retryd/os/peers.h"

#include <glob.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

union name {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void copy_name(const union name *name, __be16 *port, __be32 *ip)
{
    bool is_v4 = name->any.sa_family == AF_INET;
    *port = name->v4.sin_port;
    memcpy(ip, is_v4 ? (const void *)&name->v4.sin_addr : &name->v6.sin6_addr, is_v4 ? 4 : 16);
}

/* Describes the socket at `theirs` that takes what comes from `ours`. Returns false if the kernel
 * does not tell. A socket that no program holds has inode 0. */
static bool describe(const union name *theirs, const union name *ours,
                     struct inet_diag_msg *socket_info)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                  {(__u8)theirs->any.sa_family, IPPROTO_TCP,
                   .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    copy_name(theirs, &question.body.id.idiag_sport, question.body.id.idiag_src);
    copy_name(ours, &question.body.id.idiag_dport, question.body.id.idiag_dst);
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool is_told = send(kernel, &question, sizeof question, 0) > 0 &&
                   recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) > 0 &&
                   answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    *socket_info = answer.body;
    return is_told;
}

struct ends {
    union name ours, theirs;
};

/* Returns false if the connection has been reset. */
static bool find_ends(int fd, struct ends *ends)
{
    *ends = (struct ends){0};
    return getsockname(fd, &ends->ours.any, &(socklen_t){sizeof ends->ours}) == 0 &&
           getpeername(fd, &ends->theirs.any, &(socklen_t){sizeof ends->theirs}) == 0;
}

uint64_t os_listener_at(const struct sockaddr *address)
{
    union name theirs = {0};
    struct inet_diag_msg listener;
    memcpy(&theirs, address, address->sa_family == AF_INET ? sizeof theirs.v4 : sizeof theirs.v6);
    /* No connection comes from port 0, so only a listener can match. */
    return describe(&theirs, &(union name){.v6.sin6_family = address->sa_family}, &listener)
               ? listener.idiag_inode
               : 0;
}

bool os_peer_has_closed(int fd)
{
    struct ends ends;
    struct inet_diag_msg found;
    if (!find_ends(fd, &ends))
        return true;
    if (describe(&ends.theirs, &ends.ours, &found))
        return found.idiag_inode == 0;
    /* The peer's socket is gone, unless the kernel lacks tcp_diag and tells of no socket at all. */
    return describe(&ends.ours, &ends.theirs, &found);
}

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

bool os_peer_is_other_user(int fd, uint64_t *inode)
{
    struct ends ends;
    struct inet_diag_msg peer = {0};
    bool is_told = !find_ends(fd, &ends) || describe(&ends.theirs, &ends.ours, &peer);
    *inode = is_told ? peer.idiag_inode : 0;
    return is_told && (*inode == 0 || (peer.idiag_uid != geteuid() && peer.idiag_uid != 0));
}
