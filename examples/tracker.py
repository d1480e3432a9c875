"""The smallest tracker: a sine wave stands in for your images. Start `forebreath serve` first."""

import math
import time

from forebreath_client import Publisher

with Publisher("liver", "cine", frame="LPS", simulated=True) as publisher:  # Real data is not `simulated`.
    while True:
        t = time.time()  # The centre of the image's acquisition, not the moment that you finished with it.
        publisher.publish([40.0, -20.0, 100 + 8 * math.sin(2 * math.pi * t / 4)], t)
        time.sleep(0.1)
