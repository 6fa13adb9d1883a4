#include "unit.h"

#include "../../src/io/dns_channel.h"
#include "retryd/base/file.h"

#include <arpa/inet.h>
#include <unistd.h>

static void assert_server(struct dns_channel *channel, const char *wanted)
{
    struct ares_addr_node *servers = NULL;
    assert_int_equal(ares_get_servers(channel->ares, &servers), ARES_SUCCESS);
    assert_string_equal(inet_ntoa(servers->addr.addr4), wanted);
    ares_free_data(servers);
}

TEST(a_changed_resolv_conf_is_noticed)
{
    char path[] = "/tmp/retryd-resolv-XXXXXX";
    struct loop *loop = loop_new();
    struct dns_channel channel;
    close(mkstemp(path));
    file_write(path, SLICE("nameserver 127.0.0.2\n"));
    assert_int_equal(dns_channel_init(&channel, loop, &(struct address_list){0}, path),
                     ARES_SUCCESS);
    assert_false(dns_channel_refresh(&channel));
    assert_server(&channel, "127.0.0.2");

    file_write(path, SLICE("nameserver 127.0.0.33\n"));
    channel.next_look_ms = 0;
    assert_true(dns_channel_refresh(&channel));
    assert_server(&channel, "127.0.0.33");
    unlink(path);
    dns_channel_fini(&channel);
    loop_free(loop);
}

RUN_TESTS(T(a_changed_resolv_conf_is_noticed))
