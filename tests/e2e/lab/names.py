"""A DNS server on loopback, so that no test asks the machine's own."""
import contextlib
import socket
import struct
import threading

SERVFAIL, NXDOMAIN, SILENT = 2, 3, None


class NameServer:
    """`records` maps a name to IPv4 addresses, or to a failure. Others are 127.0.0.1."""

    def __init__(self):
        self.records, self.asked, self.ttl = {}, [], 30
        self.sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.sock.bind(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self.sock.getsockname()[1]
        threading.Thread(target=self.serve, daemon=True).start()

    def stop(self):
        with contextlib.suppress(OSError):
            self.sock.shutdown(socket.SHUT_RDWR)
        self.sock.close()

    def serve(self):
        with contextlib.suppress(OSError, IndexError):
            while True:
                packet, sender = self.sock.recvfrom(1500)
                if reply := self.reply_to(packet):
                    self.sock.sendto(reply, sender)

    def reply_to(self, packet):
        labels, at = [], 12
        while size := packet[at]:
            labels.append(packet[at + 1:at + 1 + size].decode())
            at += size + 1
        name, wants_ipv4 = ".".join(labels), packet[at + 1:at + 3] == b"\x00\x01"
        if wants_ipv4:
            self.asked.append(name)
        # The machine's search domains may be appended to a name; that changes nothing.
        found = next((value for key, value in self.records.items()
                      if f"{name}.".startswith(f"{key}.")), ["127.0.0.1"])
        if found is SILENT:
            return None
        code = found if isinstance(found, int) else 0
        addresses = found if wants_ipv4 and not code else []
        header = packet[:2] + struct.pack("!HHHHH", 0x8180 | code, 1, len(addresses), 0, 0)
        return header + packet[12:at + 5] + b"".join(
            struct.pack("!HHHIH", 0xC00C, 1, 1, self.ttl, 4) + socket.inet_aton(address)
            for address in addresses)
