"""Runs in the second namespace: a tracker and a controller that reach the service through a relay with a delay.

Arguments: this host, the service's host and the folder of keys. It prints a line of JSON every 20 ms.
"""

import asyncio
import json
import sys
import threading
import time

from forebreath_client import Publisher, Subscriber

DELAY_S = 0.02  # Each way.
PORTS = (5570, 5571, 5572)


async def pass_on(reader, writer):
    later = asyncio.get_running_loop().call_later
    try:
        while chunk := await reader.read(65536):
            later(DELAY_S, writer.write, chunk)
    finally:
        later(DELAY_S, writer.transport.abort)


async def relay(here, there):
    async def accept(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(there, writer.get_extra_info("sockname")[1])
        except OSError:
            writer.close()
            return
        await asyncio.gather(pass_on(reader, far_writer), pass_on(far_reader, writer), return_exceptions=True)

    for port in PORTS:
        await asyncio.start_server(accept, here, port)
    await asyncio.Event().wait()


def main(here, there, keys):
    threading.Thread(target=asyncio.run, args=[relay(here, there)], daemon=True).start()
    input, output, control = (f"tcp://{here}:{port}" for port in PORTS)
    publisher = Publisher("liver", "cine", frame="LPS", input=input, control=control, keys=f"{keys}/scanner.key")
    subscriber = Subscriber("liver", output=output, control=control, keys=f"{keys}/robot.key")
    start = time.time()
    while True:
        now = time.time()
        publisher.publish([0, 0, now - start], now)  # The position tells when it was measured.
        setpoint, message = subscriber.at(now + 0.1, 5), subscriber.latest_unchecked()
        line = {"now": now, "why": subscriber.why(), "dropping": publisher.why()}
        if setpoint:
            line["age"] = now - start - setpoint.position[2]
            line["offset"] = message["measured"] - start - message["position"][2]
        print(json.dumps(line), flush=True)
        time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
