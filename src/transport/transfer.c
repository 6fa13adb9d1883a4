#include "transfer.h"

#include <errno.h>
#include <string.h>

void transfer_fail(struct transfer *transfer, enum failure failure, const char *why)
{
    transfer->ended = true;
    transfer->failure = failure;
    transfer->why = why;
}

void transfer_fail_to_connect(struct transfer *transfer, int error)
{
    if (error == EMFILE || error == ENFILE)
        transfer_fail(transfer, FAILURE_LOCAL, "retryd has run out of file descriptors");
    else if (error == ECONNREFUSED)
        transfer_fail(transfer, FAILURE_REFUSED, "nothing is listening there");
    else if (error == ETIMEDOUT)
        transfer_fail(transfer, FAILURE_CONNECT_TIMEOUT, "no connection within timeouts.connect");
    else if (error == ECONNRESET || error == EPIPE)
        transfer_fail(transfer, FAILURE_RESET, "the connection was reset as it opened");
    else
        transfer_fail(transfer, FAILURE_UNREACHABLE, strerror(error));
}

void transfer_run(struct transfer *transfer, bool wants_input)
{
    transfer->methods->run(transfer, wants_input);
}

void transfer_stop_upload(struct transfer *transfer)
{
    transfer->methods->stop_upload(transfer);
}

void transfer_end_answer(struct transfer *transfer)
{
    transfer->methods->end_answer(transfer);
}

struct stream *transfer_take_stream(struct transfer *transfer)
{
    return transfer->methods->take_stream(transfer);
}

void transfer_free(struct transfer *transfer, enum disposal disposal)
{
    transfer->methods->free(transfer, disposal);
}
