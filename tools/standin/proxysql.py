#!/usr/bin/env python3
"""Stands in for ProxySQL, which no package registry has, on the files that Kolla gives it.

Like the real one, it checks a login against its own users alone, and answers SET and a few other
statements by itself. So a client connects although MariaDB has no such user, password or database,
and hears MariaDB's refusal only as the answer to its first real query. It doesn't even hear that
when it is lent a connection that an earlier client made. A refusal that ProxySQL doesn't know
makes it shun MariaDB, so that every client waits. Of a Galera cluster it writes to one member, and
turns to the next when that one doesn't answer.
"""

import asyncio
import hashlib
import json
import re
import secrets
import struct
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

FOLDER = Path("/etc/proxysql")
PLUGIN = b"mysql_native_password"
WITH_DB, PLUGIN_AUTH = 1 << 3, 1 << 19
# All of protocol 4.1 up to plugins, apart from compression and TLS.
CAPABILITIES = 0xFF7DF
QUIT, INIT_DB, PING, RESET = b"\x01", b"\x02", b"\x0e", b"\x1f"
SET = re.compile(
    rb"\x03\s*SET\s+(SESSION\s+|@@)?(NAMES|AUTOCOMMIT|SQL_MODE|TIME_ZONE|WAIT_TIMEOUT|TRANSACTION)",
    re.IGNORECASE,
)
USE = re.compile(rb"\x03\s*USE\s+`?([^`;\s]+)", re.IGNORECASE)
END_TRANSACTION = re.compile(rb"\x03\s*(COMMIT|ROLLBACK)\s*$", re.IGNORECASE)
AUTOCOMMIT_OFF = re.compile(rb"AUTOCOMMIT\s*=\s*0", re.IGNORECASE)
DIAL_SECONDS, CONNECT_SECONDS, SHUN_SECONDS = 3, 10, 6
KNOWN_REFUSALS = (1044, 1045, 1049, 1203, 1226)


class Refusal(Exception):
    """Carries an error packet."""


class Peer:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer, self.sequence = reader, writer, 0

    async def read(self) -> bytes:
        header = await self.reader.readexactly(4)
        self.sequence = header[3] + 1
        return await self.reader.readexactly(int.from_bytes(header[:3], "little"))

    def send(self, payload: bytes, sequence: int | None = None) -> None:
        number = self.sequence if sequence is None else sequence
        self.writer.write(len(payload).to_bytes(3, "little") + bytes([number % 256]) + payload)
        self.sequence = number + 1


def error(code: int, state: str, message: str) -> bytes:
    return struct.pack("<BH", 0xFF, code) + f"#{state}{message}".encode()


def scramble(password: str, salt: bytes) -> bytes:
    once = hashlib.sha1(password.encode()).digest()
    mask = hashlib.sha1(salt + hashlib.sha1(once).digest()).digest()
    return bytes(a ^ b for a, b in zip(once, mask, strict=True))


@dataclass
class Server:
    members: deque[tuple[str, int]]  # The writer first.
    shunned_until: float = 0
    idle: dict[object, list[Peer]] = field(default_factory=lambda: defaultdict(list))


class Session:
    def __init__(self, client: Peer, users: dict[str, str], server: Server | None) -> None:
        """With no server it is the admin interface, which Kolla only asks whether it is up."""
        self.client, self.users, self.server = client, users, server
        self.settings: list[bytes] = []
        self.backend: Peer | None = None
        self.awaits_reply, self.autocommit = False, True

    def ok(self) -> None:
        self.client.send(struct.pack("<3xHH", 2 * self.autocommit, 0))

    async def run(self) -> None:
        await self.admit()
        while (command := await self.client.read()) != QUIT:
            if SET.match(command):
                self.settings.append(command)
                if b"AUTOCOMMIT" in command.upper():
                    self.autocommit = not AUTOCOMMIT_OFF.search(command)
            if use := USE.match(command):
                command = INIT_DB + use[1]
            if command[:1] == INIT_DB:
                self.database = command[1:]
            ours = command[:1] in (PING, INIT_DB) or SET.match(command)
            if not self.backend and (ours or END_TRANSACTION.match(command) or not self.server):
                self.ok()
                continue
            try:
                self.backend = self.backend or await self.connect()
            except Refusal as refusal:
                self.client.send(refusal.args[0])
            else:
                self.awaits_reply = True
                self.backend.send(command, self.client.sequence - 1)

    async def admit(self) -> None:
        salt = secrets.token_hex(10).encode()
        low, high = CAPABILITIES & 0xFFFF, CAPABILITIES >> 16
        self.client.send(
            b"\x0a8.0.11\0"
            + struct.pack("<I8sxHBHHB10x", 1, salt[:8], low, 33, 2, high, 21)
            + salt[8:] + b"\0" + PLUGIN + b"\0"
        )  # fmt: skip
        reply = await self.client.read()
        flags, self.charset = struct.unpack_from("<I4xB", reply)
        self.flags = flags & CAPABILITIES | PLUGIN_AUTH
        name, _, rest = reply[32:].partition(b"\0")
        self.user, proof, rest = name.decode(), rest[1 : 1 + rest[0]], rest[1 + rest[0] :]
        self.database = rest.partition(b"\0")[0] if flags & WITH_DB else b""
        if self.user not in self.users or proof != scramble(self.users[self.user], salt):
            peer = (self.client.writer.get_extra_info("peername") or [""])[0]
            given = "YES" if proof else "NO"
            what = f"Access denied for user '{self.user}'@'{peer}' (using password: {given})"
            self.client.send(error(1045, "28000", f"ProxySQL Error: {what}"))
            raise EOFError
        self.ok()

    async def connect(self) -> Peer:
        deadline = time.monotonic() + CONNECT_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            with suppress(OSError, EOFError):
                backend = await asyncio.wait_for(self.borrow(), left)
                self.relay = asyncio.create_task(self.pass_replies(backend))
                return backend
            await asyncio.sleep(0.2)
        what = (
            f"Max connect timeout reached while reaching hostgroup 0 after {CONNECT_SECONDS}000ms"
        )
        raise Refusal(error(9001, "HY000", what))

    def idle(self) -> list[Peer]:
        assert self.server
        return self.server.idle[self.user, self.database, self.flags, self.charset]

    async def borrow(self) -> Peer:
        assert self.server
        await asyncio.sleep(self.server.shunned_until - time.monotonic())
        while self.idle():
            with suppress(OSError, EOFError, Refusal):  # MariaDB may have closed it since.
                return await self.set_up(self.idle().pop())
        try:
            return await self.set_up(await self.log_in(self.server))
        except Refusal as refusal:
            if int.from_bytes(refusal.args[0][1:3], "little") not in KNOWN_REFUSALS:
                self.server.shunned_until = time.monotonic() + SHUN_SECONDS
                await asyncio.sleep(SHUN_SECONDS)
            raise

    def give_back(self) -> None:
        if not self.backend:
            return
        self.relay.cancel()
        if self.awaits_reply:
            self.backend.writer.close()
        else:
            self.backend.send(RESET, 0)
            self.idle().append(self.backend)

    async def log_in(self, server: Server) -> Peer:
        writer = server.members[0]
        try:
            backend = Peer(*await asyncio.wait_for(asyncio.open_connection(*writer), DIAL_SECONDS))
        except OSError:
            server.members.rotate(-(server.members[0] == writer))
            raise
        hello = (await backend.read()).partition(b"\0")[2]
        proof = scramble(self.users[self.user], hello[4:12] + hello[31:43])
        backend.send(
            struct.pack("<IIB23x", self.flags | WITH_DB, 1 << 24, self.charset)
            + b"%b\0\x14%b%b\0%b\0" % (self.user.encode(), proof, self.database, PLUGIN)
        )
        return backend

    async def set_up(self, backend: Peer) -> Peer:
        """Takes the answer to a login or a reset, and repeats what the client has set."""
        for command in [PING, *self.settings, b""]:
            if (reply := await backend.read())[0]:
                backend.writer.close()
                raise Refusal(reply)
            if command:
                backend.send(command, 0)
        return backend

    async def pass_replies(self, backend: Peer) -> None:
        """The client outlives its connection to MariaDB, and gets a new one at its next query."""
        with suppress(OSError):
            while data := await backend.reader.read(1 << 16):
                if self.awaits_reply or data[4:5] != b"\xff":  # Not a farewell.
                    self.client.writer.write(data)
                self.awaits_reply = False
        self.backend = None
        backend.writer.close()
        if self.awaits_reply:
            self.client.send(error(2013, "HY000", "Lost connection to server during query"))


async def listen(interface: str, users: dict[str, str], server: Server | None) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = Session(Peer(reader, writer), users, server)
        with suppress(OSError, EOFError):
            await session.run()
        session.give_back()
        writer.close()

    if interface.startswith("/"):
        listener = await asyncio.start_unix_server(serve, interface)
        Path(interface).chmod(0o777)
    else:
        listener = await asyncio.start_server(serve, *interface.rsplit(":", 1))
    await listener.serve_forever()


async def main() -> None:
    config = yaml.safe_load((FOLDER / "proxysql.yaml").read_text())
    users = {
        # Kolla puts a password between quotes, where ProxySQL's escapes are JSON's. Then ProxySQL
        # puts it into SQL as it is.
        user["username"]: json.loads(f'"{user["password"]}"').replace("''", "'")
        for file in (FOLDER / "users").iterdir()
        for user in yaml.safe_load(file.read_text())["mysql_users"]
        if "'" not in user["password"].replace("''", "")
    }
    admin = config["admin_variables"]
    admins = dict([admin["admin_credentials"].split(":", 1)])
    server = Server(deque((each["address"], each["port"]) for each in config["mysql_servers"]))
    await asyncio.gather(
        listen(config["mysql_variables"]["interfaces"], users, server),
        *(listen(interface, admins, None) for interface in admin["mysql_ifaces"].split(";")),
    )


if __name__ == "__main__":
    asyncio.run(main())
