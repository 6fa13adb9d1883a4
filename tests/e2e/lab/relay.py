"""A TCP relay in front of a server, which can lose or freeze its connections."""
import contextlib
import socket
import threading


class Relay:
    def __init__(self, lab, port):
        self.is_frozen, self.sockets = False, []
        self.authority = lab.origin(tls=None, talk=lambda wire: self.serve(wire.sock, port)).authority
        lab.callback(self.cut)

    def serve(self, near, port):
        near.settimeout(None)
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.sockets += near, far
            back = threading.Thread(target=self.copy, args=(far, near), daemon=True)
            back.start()
            self.copy(near, far)
            back.join()

    def copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if not self.is_frozen:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self):
        for sock in self.sockets:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
