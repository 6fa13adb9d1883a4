/* Holds another program's socket in the middle of connecting, and later joins it to one of ours.
 *
 * The socket is sent to a loopback port that ignores it, so its owner sees a connect() under way.
 * To let it in, a socket of ours connects from that port to it: TCP's simultaneous open (RFC 9293
 * 3.5). Nobody else can get in, since nothing is ever accepted. */
#pragma once

#include "retryd/base/address.h"

struct gate {
    int fd; /* -1 if the machine has no such loopback */
    struct address address;
};

void gate_init(struct gate *gate, int family);
void gate_fini(struct gate *gate);

/* Starts to connect `fd` to the gate. Returns its local address, which is unset on failure. */
struct address gate_hold(const struct gate *gate, int fd);
/* Connects to the socket at `held`. Returns our end, which is reset if that one is gone; or -1. */
int gate_join(const struct gate *gate, const struct address *held);
/* Resets and closes our end. Returns false, and does nothing, while that is still connecting: no
 * reset would be sent, and the held socket would wait for minutes. A loaded loopback delivers late.
 */
bool gate_reset(int ours);
/* Lets a held socket connect anew. Otherwise connect() would wait at the gate, or report our reset.
 */
void gate_release(int fd);
