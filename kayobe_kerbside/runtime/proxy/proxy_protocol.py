"""The line with which HAProxy says where a connection comes from: the PROXY protocol, version 1."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_address

# No real connection comes from this port, so it marks one that our own bridge makes for a browser.
BROWSERS_PORT = 0

_LONGEST = 107
_LINE = re.compile(rb"PROXY (?:TCP[46] (\S+) \S+ (\d{1,5}) \d{1,5}|UNKNOWN[^\r]*)\r\n")


def take(sock: socket.socket) -> tuple[str, int] | None:
    """Takes the line off a socket that is readable, if it is there. HAProxy sends it in one piece.

    Neither SPICE nor TLS begins like it. The node's own checks send none, from the same address.
    """
    with suppress(OSError, ValueError):
        if line := _LINE.match(sock.recv(_LONGEST, socket.MSG_PEEK)):
            sock.recv(line.end())
            return (str(ip_address(line[1].decode())), int(line[2])) if line[1] else None
    return None


def of_a_browser(address: str) -> bytes:
    return (
        f"PROXY TCP{ip_address(address).version} {address} {address} {BROWSERS_PORT} 0\r\n".encode()
    )
