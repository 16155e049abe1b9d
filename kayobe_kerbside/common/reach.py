"""Find out how TCP ports answer, many at once and without sending a byte."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from pathlib import Path

from .sockets import Deadline, Fault, resolve

_SPARE_DESCRIPTORS = 16


def reach(targets: Sequence[tuple[str, int]], timeout: float = 2) -> list[str]:
    """Tries each address and port: ``open``, ``refused``, ``dropped`` or ``unreachable``.

    Names share one more ``timeout``, and one that doesn't resolve in it is unreachable.
    """
    deadline = Deadline(timeout)
    addresses = {host: _address(host, deadline) for host in {host for host, _ in targets}}

    async def try_all() -> list[str]:
        room = asyncio.Semaphore(_free_descriptors())
        tries = (_try(addresses[host], port, timeout, room) for host, port in targets)
        return await asyncio.gather(*tries)

    return asyncio.run(try_all())


async def _try(address: str, port: int, timeout: float, room: asyncio.Semaphore) -> str:
    if not address:
        return "unreachable"
    try:
        async with room:
            with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as sock:
                sock.setblocking(False)
                dialling = asyncio.get_running_loop().sock_connect(sock, (address, port))
                await asyncio.wait_for(dialling, timeout)
    except (asyncio.TimeoutError, TimeoutError):
        return "dropped"
    except OSError as error:
        return "refused" if isinstance(error, ConnectionRefusedError) else "unreachable"
    return "open"


def _address(host: str, deadline: Deadline) -> str:
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        try:
            return "" if deadline.passed() else resolve(host, deadline)[0]
        except Fault:
            return ""


def _free_descriptors() -> int:
    import resource  # Windows has none, and runs only commands that don't call this.

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    in_use = sum(1 for _ in Path("/proc/self/fd").iterdir())
    return max(limit - in_use - _SPARE_DESCRIPTORS, 1)
