#include "retryd/os/capture.h"

#include "retryd/os/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined __x86_64__
#define OUR_ARCH AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define OUR_ARCH AUDIT_ARCH_AARCH64
#else
#define OUR_ARCH 0
#endif

/* These flags are newer than Debian 12's headers. An older kernel harmlessly refuses each. */
#define SET_NOTIFICATION_FLAGS SECCOMP_IOW(4, __u64)
enum { WAKE_ON_THE_SAME_CPU = 1, PIDFD_OF_THREAD = O_EXCL };
enum { WAIT_KILLABLE_RECV = 1 << 5 /* Linux 5.19 */, RESTART_BEFORE_RECV = 1 << 6 /* 7.4 */ };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define TRAP(call) UNLESS(call, 1), RETURN(SECCOMP_RET_USER_NOTIF)
#define REFUSE_FAST_OPEN(call, flags)                                                              \
    UNLESS(call, 4), LOAD(flags), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MSG_FASTOPEN, 0, 1),        \
        RETURN(SECCOMP_RET_ERRNO | EOPNOTSUPP), RETURN(SECCOMP_RET_ALLOW)

/* io_uring and TCP Fast Open connect without connect(). Programs do without both if they must. */
static struct sock_filter filter[] = {
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCH, 1, 0),
    RETURN(SECCOMP_RET_ALLOW),
    LOAD(nr),
    TRAP(SYS_connect),
    TRAP(SYS_getpeername),
    TRAP(SYS_getsockname),
    UNLESS(SYS_io_uring_setup, 1),
    RETURN(SECCOMP_RET_ERRNO | ENOSYS),
    REFUSE_FAST_OPEN(SYS_sendto, args[3]),
    REFUSE_FAST_OPEN(SYS_sendmsg, args[2]),
    UNLESS(SYS_getsockopt, 5),
    LOAD(args[1]),
    UNLESS(SOL_SOCKET, 3),
    LOAD(args[2]),
    TRAP(SO_ERROR),
    RETURN(SECCOMP_RET_ALLOW),
};

/* Returns `flag`, or 0 if the kernel does not know it. It checks the flags before the filter. */
static unsigned if_known(unsigned flag)
{
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flag, NULL);
    return errno == EFAULT ? flag : 0;
}

bool os_signals_can_end_traps(void)
{
    return !if_known(RESTART_BEFORE_RECV);
}

static int install_filter(void)
{
    /* Without SPEC_ALLOW, older kernels would slow the whole command down against Spectre. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                     if_known(WAIT_KILLABLE_RECV) | if_known(RESTART_BEFORE_RECV);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                        &(struct sock_fprog){sizeof filter / sizeof *filter, filter});
}

int os_set_traps(void)
{
    int source = install_filter();
    if (source < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        source = install_filter();
    if (source < 0)
        return -1;
    ioctl(source, SET_NOTIFICATION_FLAGS, WAKE_ON_THE_SAME_CPU);
    /* Yama lets us look only into our descendants, so orphans have to stay among them. */
    os_adopt_orphans();
    return source;
}

static void *call_in_vain(void *unused)
{
    getsockname(-1, &(struct sockaddr){0}, &(socklen_t){0});
    return unused;
}

uint64_t os_first_trap_id(int source)
{
    pthread_t thread;
    struct trap trap;
    if (pthread_create(&thread, NULL, call_in_vain, NULL) != 0)
        return 0;
    while (!os_take_trap(source, &trap))
        poll(&(struct pollfd){source, POLLIN}, 1, -1);
    os_trap_pass(&trap);
    pthread_join(thread, NULL);
    return trap.id;
}

bool os_traps_are_in_use(int source)
{
    struct pollfd probe = {source};
    return poll(&probe, 1, 0) == 0;
}

void os_abandon_traps(int source)
{
    if (fork() != 0)
        return;
    sigset_t none;
    sigemptyset(&none);
    setsid();
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    dup2(source, 0);
    /* close_range() is newer than the traps, and musl has no closefrom(). */
    if (syscall(SYS_close_range, 1U, ~0U, 0U) != 0)
        for (int fd = (int)sysconf(_SC_OPEN_MAX) - 1; fd > 0; fd--)
            close(fd);
    struct trap trap;
    for (struct pollfd probe = {0, POLLIN}; poll(&probe, 1, -1) < 0 || probe.revents == POLLIN;)
        if (os_take_trap(0, &trap))
            os_trap_pass(&trap);
    _exit(chdir("/"));
}

bool os_take_trap(int source, struct trap *trap)
{
    struct seccomp_notif notice = {0};
    /* With no trap waiting, the ioctl would block. */
    struct pollfd probe = {source, POLLIN};
    if (poll(&probe, 1, 0) != 1 || !(probe.revents & POLLIN) ||
        ioctl(source, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
        return false;
    const struct seccomp_data *call = &notice.data;
    size_t first = call->nr == SYS_getsockopt ? 3 : 1;
    *trap = (struct trap){source,
                          notice.id,
                          (pid_t)notice.pid,
                          call->nr == SYS_connect       ? TRAP_CONNECT
                          : call->nr == SYS_getpeername ? TRAP_PEER_NAME
                          : call->nr == SYS_getsockname ? TRAP_OWN_NAME
                                                        : TRAP_ERROR,
                          (int)call->args[0],
                          call->args[first],
                          call->args[first + 1]};
    return true;
}

/* The first lines of a thread's status. */
struct thread_status {
    char text[512];
};

static struct thread_status status_of(pid_t thread)
{
    struct thread_status status = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (read(fd, status.text, sizeof status.text - 1) < 0)
        status.text[0] = '\0';
    close(fd);
    return status;
}

static pid_t process_of(pid_t thread)
{
    struct thread_status status = status_of(thread);
    const char *line = strstr(status.text, "\nTgid:");
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : thread;
}

/* A trapped thread sleeps in state S. Once a signal has woken it, it sleeps on in state D. The
 * masks of pending signals would not tell which thread the kernel has chosen. */
bool os_trap_delays_signal(const struct trap *trap)
{
    struct thread_status status = status_of(trap->thread);
    return strstr(status.text, "\nState:\tD");
}

static int copy_descriptor(pid_t thread, int theirs)
{
    int owner = (int)syscall(SYS_pidfd_open, thread, PIDFD_OF_THREAD);
    if (owner < 0)
        owner = (int)syscall(SYS_pidfd_open, process_of(thread), 0);
    if (owner < 0)
        return -1;
    int fd = (int)syscall(SYS_pidfd_getfd, owner, theirs, 0);
    close(owner);
    return fd;
}

static bool is_waiting(const struct trap *trap)
{
    return ioctl(trap->source, SECCOMP_IOCTL_NOTIF_ID_VALID, &trap->id) == 0;
}

int os_trap_socket(const struct trap *trap)
{
    int fd = copy_descriptor(trap->thread, trap->fd);
    /* If a signal has ended the call, the descriptor's number may be another socket's by now. */
    if (fd < 0 || is_waiting(trap))
        return fd;
    close(fd);
    return -1;
}

static struct iovec *afar(struct iovec *span, uint64_t place, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's
    *span = (struct iovec){(void *)(uintptr_t)place, size};
    return span;
}

static bool read_from(pid_t thread, uint64_t place, void *out, size_t size)
{
    return process_vm_readv(thread, &(struct iovec){out, size}, 1,
                            afar(&(struct iovec){0}, place, size), 1, 0) == (ssize_t)size;
}

bool os_trap_read(const struct trap *trap, void *out, size_t room)
{
    return read_from(trap->thread, trap->place, out, MIN(room, (socklen_t)trap->size));
}

static void answer(const struct trap *trap, int error, uint32_t flags)
{
    ioctl(trap->source, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = trap->id, .error = -error, .flags = flags});
}

void os_trap_pass(const struct trap *trap)
{
    answer(trap, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE);
}

void os_trap_fail(const struct trap *trap, int error)
{
    answer(trap, error, 0);
}

/* A cut answer leaves the whole length in the caller's variable. If a signal then has the call
 * repeated, that length would pass for the size of the buffer. So a call that finds everything as a
 * cut answer has left it gets no more than that one did. */
static socklen_t true_room(const struct trap *trap, const void *value, socklen_t size,
                           socklen_t room)
{
    static struct cut_answer {
        struct trap trap;
        socklen_t room;
    } latest[64];
    struct cut_answer *cut = &latest[(size_t)trap->thread % (sizeof latest / sizeof *latest)];
    char found[sizeof(struct sockaddr_storage)];
    if (room == size && cut->trap.thread == trap->thread && cut->trap.fd == trap->fd &&
        cut->trap.place == trap->place && cut->trap.size == trap->size && cut->room < size &&
        read_from(trap->thread, trap->place, found, cut->room) &&
        memcmp(found, value, cut->room) == 0)
        return cut->room;
    if (room < size)
        *cut = (struct cut_answer){*trap, room};
    else if (cut->trap.thread == trap->thread)
        *cut = (struct cut_answer){0};
    return room;
}

void os_trap_give(const struct trap *trap, const void *value, socklen_t size)
{
    socklen_t room = 0;
    bool is_done = read_from(trap->thread, trap->size, &room, sizeof room);
    /* The kernel knows a name's length and family as well as we do. */
    if (is_done && trap->kind != TRAP_ERROR && room <= sizeof(sa_family_t)) {
        os_trap_pass(trap);
        return;
    }
    room = true_room(trap, value, size, room);
    struct iovec ours[] = {{(void *)value, MIN(size, room)}, {&size, sizeof size}};
    struct iovec theirs[2];
    afar(&theirs[0], trap->place, ours[0].iov_len);
    afar(&theirs[1], trap->size, sizeof size);
    /* If a signal has ended the call, its memory may serve something else by now. */
    is_done =
        is_done && is_waiting(trap) && process_vm_writev(trap->thread, ours, 2, theirs, 2, 0) > 0;
    answer(trap, is_done ? 0 : EFAULT, 0);
}

/* A child process tries the filter, reports the result, and waits while we try to inspect it. */
const char *os_why_no_capture(void)
{
    int ends[2];
    int error = 0;
    if (!OUR_ARCH)
        return "it is built only for x86-64 and 64-bit Arm";
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child < 0)
        return strerror(errno);
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0) {
        error = os_set_traps() < 0 ? errno : 0;
        _exit(write(ends[1], &error, sizeof error) < 0 || read(ends[1], &error, 1) < 0);
    }
    if (read(ends[0], &error, sizeof error) != sizeof error)
        error = ENOSYS;
    int copy = copy_descriptor(child, ends[1]);
    bool may_look = copy >= 0 && read_from(child, (uintptr_t)ends, &(int){0}, sizeof(int));
    close(copy);
    close(ends[0]);
    waitpid(child, NULL, 0);
    if (error == EBUSY)
        return "another program watches this one's system calls already; run it outside that";
    if (error)
        return "this system refuses seccomp's user notification; it needs Linux 5.14 or later, and "
               "in a container --security-opt seccomp=unconfined";
    return may_look ? NULL
                    : "retryd may not look into its own children; give a container --cap-add "
                      "SYS_PTRACE, or set kernel.yama.ptrace_scope to 0 or 1";
}
