"""Runs in the second namespace: a tracker and a controller.

Arguments: the service's host and the folder of keys. It prints a line of JSON every 20 ms.
"""

import json
import sys
import time

from forebreath_client import Publisher, Subscriber


def main(host, keys):
    input, output, control = (f"tcp://{host}:{port}" for port in (5570, 5571, 5572))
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
