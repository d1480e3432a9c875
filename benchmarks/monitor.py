"""The service's latency with the monitor open in three tabs of a real browser, and what the page costs.

The method is that of latency.py: 100 measurements a second, in turns with a bare ZeroMQ relay. Headless Chromium runs
on the same computer with no GPU, and all three tabs are drawn, although a real browser draws only the one in front.
Processor use is CPU time over wall time, in cores.
"""

import time
from contextlib import contextmanager

import numpy as np
import psutil
from latency import ROUNDS, Route, interleave, relay, spawn, warm_service

from support.browser import chromium
from support.service import free_address

TABS = 3
FULL_PLOT_S = 20  # The plots cost most once they are full.
ROUNDS_PER_S = 100


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


@contextmanager
def open_tabs(address):
    """Gives the browser's processes."""
    with chromium() as browser:
        tabs = [browser.new_page(viewport={"width": 1920, "height": 1080}) for _ in range(TABS)]
        for tab in tabs:
            tab.goto(f"http://{address}/")
        yield [process for process in psutil.Process().children(recursive=True) if "chrom" in process.name()]
        if not all(tab.locator("#alarm").is_hidden() and tab.locator("canvas").count() for tab in tabs):
            raise SystemExit("A tab did not follow the service to the end.")


def report(name, routes, monitor, browser):
    start, before = time.monotonic(), np.array([cpu_seconds([monitor]), cpu_seconds(browser)])
    times = interleave(routes, ROUNDS)
    cores = ([cpu_seconds([monitor]), cpu_seconds(browser)] - before) / (time.monotonic() - start)
    (bare, ours), tail = np.nanmedian(times, axis=1), np.nanpercentile(times[1], 99)
    print(
        f"{name}: median {ours:.0f} µs, {ours / bare:.2f} times the relay's; 99th {tail:.0f} µs;"
        f" monitor {cores[0]:.3f} cores and {monitor.memory_info().rss / 1e6:.0f} MB; browser {cores[1]:.2f} cores"
    )


def main():
    addresses = free_address(), free_address()
    with spawn(relay, *addresses):
        peer = Route(*addresses)
        with warm_service([peer]) as (service, route):
            port = int(service.monitor.rpartition(":")[2])
            children = psutil.Process(service.process.pid).children()
            monitor = next(child for child in children if any(c.laddr.port == port for c in child.net_connections()))
            report("no tab", [peer, route], monitor, [])
            with open_tabs(service.monitor) as browser:
                interleave([peer, route], FULL_PLOT_S * ROUNDS_PER_S)
                report(f"{TABS} tabs", [peer, route], monitor, browser)


if __name__ == "__main__":
    main()
