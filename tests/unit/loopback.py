"""Small servers on loopback, well behaved and otherwise, for the probes to meet."""

import datetime
import functools
import socket
import ssl
import struct
import threading
import time
from contextlib import ExitStack, suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

PASSWORD = "Kq7cVn2xW9sLd4RtB8mZ"
TICKET_KEY = rsa.generate_private_key(65537, 1024)
PEM = serialization.Encoding.PEM


class Servers(ExitStack):
    def listen(self, backlog=16, host="127.0.0.1"):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return self.enter_context(socket.create_server((host, 0), family=family, backlog=backlog))

    def serve(self, handler, context=None):
        listener = self.listen()
        self.callback(listener.shutdown, socket.SHUT_RDWR)

        def run():
            with suppress(OSError):
                while True:
                    sock, _ = listener.accept()
                    with suppress(OSError), sock:
                        peer = context.wrap_socket(sock, server_side=True) if context else sock
                        with peer:
                            handler(peer)

        threading.Thread(target=run, daemon=True).start()
        return listener.getsockname()[1]

    def refusing(self):
        sock = self.enter_context(socket.socket())
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]

    def dropping(self):
        """The kernel ignores a SYN for a listener whose backlog is full."""
        address = self.listen(backlog=0).getsockname()
        self.enter_context(socket.create_connection(address))
        return address[1]


def says(data):
    def handler(sock):
        sock.recv(4096)
        sock.sendall(data)

    return handler


def repeats(start, again, pause=0):
    def handler(sock):
        says(start)(sock)
        while True:
            sock.sendall(again)
            time.sleep(pause)

    return handler


def silent(sock):
    while sock.recv(4096):
        pass


def link_reply(error=0, capabilities=0b1011, key=None):
    key = key or TICKET_KEY.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    body = struct.pack("<I162sIIII", error, key, 1, 0, 178, capabilities)
    return b"REDQ" + struct.pack("<III", 2, 2, len(body)) + body


def desktop(header="<HI"):
    """The first message that a main channel wants, and then the one that a display wants."""
    messages = (struct.pack(header, kind, 4) + bytes(4) for kind in (103, 304))
    stream = b"".join(messages)

    def then(sock):
        sock.sendall(stream)
        sock.settimeout(0.05)  # The next channel waits for this one.
        sock.recv(4096)

    return then


def spice_server(then=None, capabilities=0b1011):
    then = then or desktop()

    def handler(sock):
        says(link_reply(capabilities=capabilities))(sock)
        if ticket := sock.recv(4096)[4 * (capabilities & 1) :]:
            oaep = padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)
            good = TICKET_KEY.decrypt(ticket, oaep) == PASSWORD.encode() + b"\0"
            sock.sendall(struct.pack("<I", 0 if good else 7))
            then(sock)

    return handler


class Authority:
    def __init__(self, name):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        self.pem = self._sign(self.name, x509.BasicConstraints(True, None), 1).decode()

    def server(self, folder, name="localhost", days=1):
        subject = x509.Name.from_rfc4514_string(r"CN=kerbside,O=Acme\, Inc")
        names = x509.SubjectAlternativeName([x509.DNSName(name)])
        key = self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (folder / "server.pem").write_bytes(self._sign(subject, names, days) + key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem")
        return context

    def _sign(self, subject, extension, days):
        builder = x509.CertificateBuilder(
            self.name,
            subject,
            self.key.public_key(),
            x509.random_serial_number(),
            day(-9),
            day(days),
        )
        return (
            builder.add_extension(extension, False)
            .sign(self.key, hashes.SHA256())
            .public_bytes(PEM)
        )


@functools.cache
def day(offset):
    now = datetime.datetime.now(datetime.timezone.utc).replace(microsecond=0, tzinfo=None)
    return now + datetime.timedelta(days=offset)
