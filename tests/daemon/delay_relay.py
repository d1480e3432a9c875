"""Runs beside the service, and passes on each TCP connection to it with a delay. Argument: the host."""

import asyncio
import sys

DELAY_S = 0.02  # Each way.
PORTS = (5570, 5571, 5572)
SHIFT = 1000  # From each of these to the service's own port.


async def pass_on(reader, writer):
    later = asyncio.get_running_loop().call_later
    try:
        while chunk := await reader.read(65536):
            later(DELAY_S, writer.write, chunk)
    finally:
        later(DELAY_S, writer.transport.abort)


async def relay(here):
    async def accept(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(here, writer.get_extra_info("sockname")[1] + SHIFT)
        except OSError:
            writer.close()
            return
        await asyncio.gather(pass_on(reader, far_writer), pass_on(far_reader, writer), return_exceptions=True)

    for port in PORTS:
        await asyncio.start_server(accept, here, port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(relay(sys.argv[1]))
