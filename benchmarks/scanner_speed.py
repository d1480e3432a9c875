"""How quickly the scanner adapter answers, beside the same reconstruction in sigpy, and how fast the simulator runs.

Latency: spokes of 8 coils are sent in real time over TCP to a real `forebreath scanner` that follows one lesion. It
runs from just before a frame's last spoke is sent until a ZeroMQ subscriber has its track, so it holds the transport,
the reconstruction, the matching and the publishing. Each slow frame ends together with a fast one.

Reconstruction: ours and sigpy's take turns on the same spokes, in single precision on one thread. sigpy gets the same
steps (for a fast frame the forward transform of the prior too), its default grid and kernel, and its weights for free.

Simulator: seconds of scan that are computed and serialized in one second.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

import itertools
import socket
import sys
import time
from pathlib import Path

import msgpack
import numpy as np
import sigpy
import zmq

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from forebreath_adapters.mri.radial import PriorReconstructor, Reconstructor, Spoke, density_weights
from forebreath_sim.kspace.scan import REPETITION_S, SimulatedScan
from forebreath_sim.synthetic import pattern
from support.mri import serialize
from support.programs import FOREBREATH, Program

SECONDS = 25
SPOKES = {"fast": 21, "slow": 147}


def simulate(scan):
    next(scan.spokes())
    started = time.perf_counter()
    spokes = [(t, spoke, serialize([spoke], close=False)) for t, spoke in scan.spokes()]
    print(f"Simulator: {scan.seconds / (time.perf_counter() - started):.0f} times real time")
    return spokes


def latencies(scan, spokes):
    found, sent = {stream: [] for stream in SPOKES}, []
    with zmq.Context() as context, context.socket(zmq.SUB) as inbox, context.socket(zmq.ROUTER) as control:
        inbox.subscribe(b"")
        ports = [bound.bind_to_random_port("tcp://127.0.0.1") for bound in (inbox, control)]
        options = [f"--input=tcp://127.0.0.1:{ports[0]}", f"--control=tcp://127.0.0.1:{ports[1]}", "--port=0"]
        with Program(*FOREBREATH, "scanner", "--target=lesion=-40,0,20", "--delay=0", *options) as program:
            port = int(program.expect("Listening").rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.sendall(serialize([scan.header()], close=False))
                start = time.time()
                for t, _, message in spokes:
                    while inbox.poll(max(1000 * (start + t - time.time()), 0)):
                        track, now = msgpack.unpackb(inbox.recv_multipart()[1]), time.time()
                        size = SPOKES[track["stream"]]
                        last = int((track["t"] - start) / REPETITION_S // size + 1) * size - 1
                        found[track["stream"]].append(1000 * (now - sent[last]))
                    time.sleep(max(start + t - time.time(), 0))  # A poll counts only whole milliseconds.
                    sent.append(time.time())
                    connection.sendall(message)
    return found


def sigpy_reconstructor(spokes, matrix, size, prior):
    kept = slice(160 - matrix, 161 + matrix)
    weights = density_weights(np.stack([spoke.k[kept] for spoke in spokes]))
    if prior is not None:
        weights[:] = weights.mean(axis=0)

    def reconstruct():
        k = 400 * np.stack([spoke.k[kept, ::-1] for spoke in spokes])
        data = np.stack([spoke.data[:, kept] for spoke in spokes], axis=1)
        if prior is not None:
            data -= sigpy.nufft(prior, k) * np.float32(400**2 / size)
        images = sigpy.nufft_adjoint(data * (size * weights), k, (len(data), size, size))
        return sigpy.rss(images if prior is None else images + prior)

    return reconstruct


def compare(ours, theirs):
    """Median milliseconds of each, after a check that they make the same image."""
    image = ours()
    assert np.linalg.norm(image - theirs()) < 0.02 * np.linalg.norm(image)
    times = []
    for function in (ours, theirs) * 40:
        started = time.perf_counter()
        function()
        times.append(1000 * (time.perf_counter() - started))
    return np.median(times[::2]), np.median(times[1::2])


def main():
    scan = SimulatedScan(pattern("regular", SECONDS), SECONDS)
    simulated = simulate(scan)
    spokes = [Spoke(t, spoke.traj / 2.5, spoke.data) for t, spoke, _ in simulated[: 15 * 21]]
    fast, slow = PriorReconstructor(400, 64, 128, 8), Reconstructor(400, 160, 160, 8)
    for first in range(0, 14 * 21, 21):
        fast(spokes[first : first + 21])
        fast.update_prior()
    frames = itertools.cycle(spokes[first : first + 21] for first in range(14 * 21, 9 * 21, -21))
    times = {
        "fast": compare(lambda: fast(next(frames)), sigpy_reconstructor(spokes[-21:], 64, 128, fast._prior)),
        "slow": compare(lambda: slow(spokes[:147]), sigpy_reconstructor(spokes[:147], 160, 160, None)),
    }
    print("stream  frames  latency ms: median   99%   reconstruction ms: ours  sigpy  ratio  sigpy / our latency")
    for stream, found in latencies(scan, simulated).items():
        (ours, theirs), (median, high) = times[stream], np.percentile(found, [50, 99])
        print(
            f"{stream:6}{len(found):8}{median:20.1f}{high:6.1f}{ours:26.1f}{theirs:7.1f}"
            f"{theirs / ours:7.1f}{theirs / median:21.1f}"
        )


if __name__ == "__main__":
    main()
