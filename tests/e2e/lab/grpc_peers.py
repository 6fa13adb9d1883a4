"""gRPC's own server and client. Messages are plain bytes."""
import concurrent.futures

import grpc

from .wire import PATIENCE

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE


def fail(code=UNAVAILABLE, pushback=None, after_headers=False):
    def act(context):
        if after_headers:
            context.send_initial_metadata([("begun", "1")])
        if pushback is not None:
            context.set_trailing_metadata([("grpc-retry-pushback-ms", pushback)])
        context.abort(code, "scripted")
    return act


class GrpcServer:
    """Call n first gets action n, if there is one, with its context. The service is called t.T."""

    def __init__(self, lab, *script, port=0, options=()):
        self.script, self.calls = list(script), []
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(16), options=list(options), handlers=[
            grpc.method_handlers_generic_handler("t.T", {
                "Get": grpc.unary_unary_rpc_method_handler(self.echo),
                "Put": grpc.unary_unary_rpc_method_handler(self.echo),
                "Split": grpc.unary_stream_rpc_method_handler(lambda data, call: iter(self.echo(data, call).split())),
                "Join": grpc.stream_unary_rpc_method_handler(lambda parts, call: self.echo(b"".join(parts), call)),
                "Chat": grpc.stream_stream_rpc_method_handler(lambda parts, _: (part.upper() for part in parts))})])
        if lab.intercepts:
            pair = lab.identity.key.read_bytes(), lab.identity.certificate.read_bytes()
            self.port = self.server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([pair]))
        else:
            self.port = self.server.add_insecure_port(f"127.0.0.1:{port}")
        self.authority = f"127.0.0.1:{self.port}"
        self.server.start()
        lab.callback(self.stop)

    def echo(self, data, context):
        self.calls.append({**dict(context.invocation_metadata()), "data": data, "left": context.time_remaining()})
        if self.script:
            self.script.pop(0)(context)
        return data

    def stop(self, grace=None):
        self.server.stop(grace).wait(PATIENCE)


def channel(lab, authority, proxy_url=None, ca_file=None, options=()):
    """With its own retries off."""
    options = [("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1), *options,
               ("grpc.http_proxy", proxy_url) if proxy_url else ("grpc.enable_http_proxy", 0)]
    if not ca_file:
        return lab.enter_context(grpc.insecure_channel(authority, options))
    return lab.enter_context(grpc.secure_channel(authority, grpc.ssl_channel_credentials(ca_file.read_bytes()),
                                                 [*options, ("grpc.ssl_target_name_override", "localhost")]))


def call(opened, method="Get", data=b"x", timeout=PATIENCE, **options):
    """The answer, or the error."""
    try:
        return opened.unary_unary(f"/t.T/{method}")(data, timeout=timeout, **options)
    except grpc.RpcError as error:
        return error
