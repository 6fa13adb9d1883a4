/* From libcurl's error codes to our failures. */
#include "curl_private.h"

#include "retryd/io/idle.h"
#include "retryd/io/tls_client.h"

#include <errno.h>
#include <string.h>

static void fail(struct curl_transfer *transfer, enum failure failure, const char *why)
{
    transfer_fail(&transfer->public, failure, why);
}

static void explain_connect_failure(struct curl_transfer *transfer)
{
    long error = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &error);
    if (is_shortage(transfer->socket_errno))
        error = transfer->socket_errno;
    if (error)
        transfer_fail_to_connect(&transfer->public, (int)error);
    else
        fail(transfer, FAILURE_UNREACHABLE, transfer->error);
}

/* False if it was not the parent that said no. */
static bool explain_parent_failure(struct curl_transfer *transfer, CURLcode code, const char *words)
{
    long status = 0;
    long socks = CURLPX_OK;
    curl_easy_getinfo(transfer->easy, CURLINFO_HTTP_CONNECTCODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_PROXY_ERROR, &socks);
    if (status == 407 || socks == CURLPX_USER_REJECTED || socks == CURLPX_NO_AUTH)
        fail(transfer, FAILURE_PARENT_REFUSED, "it wants other credentials than parent.url has");
    else if ((status >= 300 && status < 500 && status != 408 && status != 429) ||
             socks == CURLPX_REPLY_NOT_ALLOWED || socks == CURLPX_BAD_VERSION)
        fail(transfer, FAILURE_PARENT_REFUSED, words);
    else if (status >= 300 || code == CURLE_PROXY)
        fail(transfer, FAILURE_PARENT_FAILED, words);
    return transfer->public.failure != FAILURE_NONE;
}

/* False if it is no matter of TLS. */
static bool explain_tls_failure(struct curl_transfer *transfer, CURLcode code, const char *words)
{
    switch (code) {
    case CURLE_SSL_CONNECT_ERROR:
        fail(transfer, FAILURE_TLS, words);
        break;
    case CURLE_PEER_FAILED_VERIFICATION:
        if (strstr(words, "self") || strstr(words, "issuer"))
            snprintf(transfer->error + strlen(transfer->error),
                     sizeof transfer->error - strlen(transfer->error), TRUST_ADVICE);
        fail(transfer, FAILURE_CERTIFICATE, words);
        break;
    case CURLE_SSL_CERTPROBLEM:
        fail(transfer, strstr(words, strerror(EMFILE)) ? FAILURE_LOCAL : FAILURE_CERTIFICATE,
             words);
        break;
    case CURLE_SSL_CACERT_BADFILE: /* the file was checked at the start */
        fail(
            transfer, FAILURE_LOCAL,
            "the trusted certificates cannot be read; retryd may have run out of file descriptors");
        break;
    default:
        return false;
    }
    return true;
}

void explain_failure(struct curl_transfer *transfer, CURLcode code)
{
    const char *words = transfer->error[0] ? transfer->error : curl_easy_strerror(code);
    /* These come from the second try that libcurl was stopped from making. */
    if (transfer->resend_stopped || code == CURLE_SEND_FAIL_REWIND) {
        fail(transfer, FAILURE_CLOSED, "the upstream closed a kept-alive connection unanswered");
        return;
    }
    if ((!transfer->public.sent && explain_parent_failure(transfer, code, words)) ||
        explain_tls_failure(transfer, code, words))
        return;
    /* With TLS 1.3, this verdict comes only after the request has been written. */
    if (code == CURLE_RECV_ERROR && strstr(words, "alert certificate required")) {
        fail(transfer, FAILURE_CERTIFICATE,
             "the upstream wants a client certificate; set a route's client_cert");
        return;
    }
    switch (code) {
    case CURLE_OK:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
        break; /* A close. Whether it came too early is for the engine to say. */
    case CURLE_COULDNT_CONNECT:
        explain_connect_failure(transfer);
        break;
    case CURLE_OPERATION_TIMEDOUT:
        fail(transfer, FAILURE_CONNECT_TIMEOUT, "no connection within timeouts.connect");
        break;
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        fail(transfer, FAILURE_RESET, words);
        break;
    case CURLE_ABORTED_BY_CALLBACK:
        fail(transfer, FAILURE_LOCAL, "the spool file cannot be read");
        break;
    case CURLE_OUT_OF_MEMORY: /* its word for a header line past 100 KiB */
        fail(transfer, FAILURE_HEAD_TOO_LARGE, "a response header is longer than 100KiB");
        break;
    case CURLE_UNSUPPORTED_PROTOCOL:
        fail(transfer, FAILURE_MALFORMED, "the answer is not HTTP/1.0 or HTTP/1.1");
        break;
    default:
        fail(transfer, transfer->public.sent ? FAILURE_MALFORMED : FAILURE_LOCAL, words);
    }
}
