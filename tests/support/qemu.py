"""The far side of a SPICE main channel, which can be made to say anything at all."""

import socket
import struct
import threading
from contextlib import ExitStack, suppress
from uuid import UUID

from kayobe_kerbside.runtime.proxy.messages import Address
from tests.unit import loopback

CONNECTION_ID = 0xC0FFEE


def message(kind, body=b""):
    return struct.pack("<HI", kind, len(body)) + body


FIRST = message(103, struct.pack("<I28x", CONNECTION_ID))


def greeting(instance):
    return FIRST + message(113, b"\x02\0\0\0a\0") + message(114, UUID(instance).bytes)


def moved_to(host, port=5901, tls_port=0xFFFF):
    name = host.encode() + b"\0"
    return message(111, struct.pack("<HHIIII", port, tls_port, len(name), 20, 0, 0) + name)


def everything(sock):
    """What comes until the peer hangs up."""
    data = b""
    with suppress(ConnectionResetError):
        while piece := sock.recv(1 << 20):
            data += piece
    return data


def exactly(sock, size):
    data = b""
    while len(data) < size and (piece := sock.recv(size - len(data))):
        data += piece
    return data


class Qemu(ExitStack):
    def __init__(self, says, hangs_up=False, context=None, link=None):
        """With a ``context`` it demands TLS, as with ``nova_spice_require_secure``."""
        super().__init__()
        self.says, self.hangs_up, self.link = says, hangs_up, link or loopback.link_reply()
        self.requests, self.received, self.done = [], b"", threading.Event()
        servers = self.enter_context(loopback.Servers())
        if context:
            plain = servers.serve(loopback.says(loopback.link_reply(error=5)))
            self.address = Address("127.0.0.1", plain, servers.serve(self._serve, context))
        else:
            self.address = Address("127.0.0.1", servers.serve(self._serve), 0)

    @property
    def heard(self):
        """After the login."""
        return self.received[132:]

    def _serve(self, sock):
        try:
            self.requests.append(sock.recv(4096))
            sock.sendall(self.link + bytes(4))  # It admits any login, and so needn't wait for one.
            sock.sendall(self.says)
            if self.hangs_up:
                sock.shutdown(socket.SHUT_WR)
            self.received = everything(sock)
        finally:
            self.done.set()
