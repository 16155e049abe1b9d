"""A viewer's main channel that talks to the guest's agent, and obeys nothing that it is told."""

import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle

from harness import desktop
from kayobe_kerbside.common import spice, vv
from kayobe_kerbside.common.sockets import Deadline, Fault
from kayobe_kerbside.runtime.proxy import agent_filter as agent
from kayobe_kerbside.runtime.proxy import messages

TEXT = spice.WORD.pack(1)
SELECTION = bytes(4)  # The clipboard, and not what is merely selected.
_HEADER = spice.message_header(spice.CAPABILITIES)
# The agent forgets the guest's clipboard between viewers, so its terminal copies a file on demand.
COPY_AT_ENTER = "while read line; do xclip -selection clipboard </tmp/copied; done"
_AGENT_START, _ENTER = 106, 0x1C
_BY_DEMAND_AND_SELECTION = spice.WORD.pack(1 << 5 | 1 << 6)


class AgentClient:
    def __init__(self, sock: socket.socket, log_in: Callable[..., socket.socket]) -> None:
        self._log_in = log_in
        self._sock, self._splitter = sock, messages.Splitter(_HEADER)
        self._tokens, self._partial, self.id = 0, bytearray(), 0
        self.heard: deque[tuple[int, bytes]] = deque()  # The agent's whole messages.
        deadline = Deadline(10)
        while not self.id:
            self._listen(deadline)
        self._say(_AGENT_START, spice.WORD.pack(2**32 - 1))
        self.send(agent.CAPABILITIES, spice.WORD.pack(1) + _BY_DEMAND_AND_SELECTION)
        if self.receive(agent.CAPABILITIES) is None:
            raise Fault("timeout", "the guest's agent doesn't answer")

    def log_in(self, channel: int) -> socket.socket:
        return self._log_in(channel, id=self.id)

    def send(self, kind: int, body: bytes, sizes: Sequence[int] = (agent.CHUNK_SIZE,)) -> None:
        """Cuts the message into chunks of those sizes, in turn."""
        whole, at, deadline = agent.message(kind, body), 0, Deadline(120)
        for size in cycle(sizes):
            while not self._tokens:
                self._listen(deadline)
            self._tokens -= 1
            self._say(agent.FROM_VIEWER, whole[at : at + size])
            if (at := at + size) >= len(whole):
                return

    def receive(self, kind: int, seconds: float = 10) -> bytes | None:
        deadline = Deadline(seconds)
        with suppress(TimeoutError):
            while True:
                while self.heard:
                    if (found := self.heard.popleft())[0] == kind:
                        return found[1]
                self._listen(deadline)
        return None

    def have_guest_copy(self, seconds: float) -> bool:
        """Presses Enter for ``COPY_AT_ENTER``, and gives whether the guest's copy was offered."""
        with self.log_in(spice.INPUTS) as keys:
            for kind, code in (101, _ENTER), (102, _ENTER | 0x80):
                keys.sendall(_HEADER.pack(kind, 4) + spice.WORD.pack(code))
            return self.receive(agent.GRAB, seconds) is not None

    def paste_out(self, sizes: Sequence[int] = (agent.CHUNK_SIZE,)) -> bytes:
        """Asks for the guest's clipboard, whether or not that has been offered."""
        self.send(agent.REQUEST, SELECTION + TEXT, sizes)
        answer = self.receive(agent.CLIPBOARD, 120)
        if answer is None:
            raise Fault("timeout", "a request for the clipboard had no answer")
        return answer[len(SELECTION + TEXT) :]

    def _say(self, kind: int, body: bytes) -> None:
        self._sock.sendall(_HEADER.pack(kind, len(body)) + body)

    def _listen(self, deadline: Deadline) -> None:
        if deadline.passed():
            raise TimeoutError
        self._sock.settimeout(deadline.left())
        if not (data := self._sock.recv(1 << 20)):
            raise Fault("closed", "the main channel has ended")
        for kind, body in self._splitter.split(data):
            if kind == spice.MAIN_INIT:
                self.id, self._tokens = (spice.WORD.unpack_from(body, at)[0] for at in (0, 20))
            elif kind == messages.PING:
                self._say(messages.PONG, body[:12])
            elif kind == agent.TOKENS_FROM_GUEST:
                self._tokens += spice.WORD.unpack(body)[0]
            elif kind == agent.FROM_GUEST:
                self._partial += body
                _, inner, _, size = agent.HEADER.unpack_from(self._partial)
                if len(self._partial) == agent.HEADER.size + size:
                    self.heard.append((inner, bytes(self._partial[agent.HEADER.size :])))
                    self._partial.clear()


@contextmanager
def from_file(text: str) -> Iterator[AgentClient]:
    console = vv.parse(text)
    log_in = partial(
        desktop.log_in, desktop.secure(console.host, console.tls_port), console.password
    )
    with log_in(spice.MAIN) as sock:
        yield AgentClient(sock, log_in)
