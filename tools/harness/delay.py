"""Forwards ports as if they were far away. The machine's kernel has no netem."""

import asyncio
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def far_away(
    host: str, port: int, round_trip: float, at: tuple[str, int] = ("127.0.0.1", 0)
) -> Iterator[int]:
    """Gives the port to dial. Each direction takes half a round trip, and a connect a whole."""
    with socket.create_server(at) as listener:
        process = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(_serve(listener, host, port, round_trip))
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()


async def _serve(listener: socket.socket, host: str, port: int, round_trip: float) -> None:
    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(round_trip)
        far_reader, far_writer = await asyncio.open_connection(host, port)
        await asyncio.gather(
            _late(reader, far_writer, round_trip / 2), _late(far_reader, writer, round_trip / 2)
        )

    await (await asyncio.start_server(forward, sock=listener)).serve_forever()


async def _late(source: asyncio.StreamReader, sink: asyncio.StreamWriter, seconds: float) -> None:
    loop = asyncio.get_running_loop()
    sink.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := await source.read(1 << 20):
            loop.call_later(seconds, sink.write, data)
    loop.call_later(seconds, sink.close)
