/* Tells which listening sockets belong to this process's descendants. Any thread may ask. */
#pragma once

#include "retryd/io/offload.h"
#include "retryd/io/owners.h"

struct own_servers;

/* From then on, orphans among the descendants stay among them. */
struct own_servers *own_servers_new(void);
/* Each offload that was given to own_servers_ask() must have finished. Does nothing with NULL. */
void own_servers_free(struct own_servers *servers);

enum ownership { SERVER_FOREIGN, SERVER_OWN, SERVER_UNKNOWN_YET };

/* Says whose server takes the connections to an address. A port that has stopped listening is
 * still its last server's. A new socket is looked for on `offload`; while the answer is
 * unknown, ask again after INQUIRY_CHECK_MS. */
enum ownership own_servers_ask(struct own_servers *servers, const struct address *address,
                               struct inquiry *inquiry, struct offload *offload);
