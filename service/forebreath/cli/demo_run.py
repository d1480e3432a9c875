"""The course of the demo."""

import json
import logging
import os
import sys
import threading
import time
import webbrowser
from contextlib import ExitStack, suppress
from typing import NamedTuple

import typer

from forebreath.cli.demo_kspace import kspace_chain
from forebreath.cli.demo_processes import Addresses, Parts, Stopped, forget_settings, free_addresses, listens
from forebreath.cli.demo_view import summary, view
from forebreath.cli.lifetime import until_stopped
from forebreath.cli.main import INTERRUPTED
from forebreath.cli.waveform_options import ORIGIN_LINE, describe
from forebreath_sim.faults import Injection, disturbed
from forebreath_sim.playback import lengthened, target_motion
from forebreath_sim.robot import ACTUATOR_DELAY_S, Step
from forebreath_sim.scoreboard import Scoreboard
from forebreath_sim.streams import Motion
from forebreath_sim.waveform import Waveform

TARGET = "liver"
REFRESH_S = 0.125
SPARE_S = 5.0  # The scanner runs this much longer than the demo, and so ends by itself if the demo is killed.


class Plan(NamedTuple):
    waveform: Waveform
    injections: list[Injection]
    simulator_flags: list[str]
    seconds: float
    seed: int
    predictor: str
    kspace: bool
    browser: bool


def _open_browser(url: str) -> None:
    """Not a text browser, which would take over the terminal; and from a thread, since some browsers block."""
    desktop = sys.platform in ("darwin", "win32") or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    if desktop:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _start_service(plan: Plan, parts: Parts, stack: ExitStack) -> Addresses:
    addresses = free_addresses()
    flags = [f"--{name}={address}" for name, address in addresses._asdict().items()]
    flags += [f"--horizon={ACTUATOR_DELAY_S}", f"--predictor={plan.predictor}"]
    typer.echo("Starting the service. The first start compiles its kernels, which can take a minute.")
    service = stack.enter_context(parts.run("service", "forebreath", "serve", *flags))
    parts.wait_for_line(service, "Ready")
    return addresses


def _start_scanner(plan: Plan, parts: Parts, addresses: Addresses, stack: ExitStack) -> Motion:
    """Gives the target's true position at Unix times."""
    seconds = plan.seconds + SPARE_S
    if plan.kspace:
        typer.echo("Starting the k-space simulator and the scanner adapter.")
        waveform = lengthened(plan.waveform, seconds)
        chain = kspace_chain(
            waveform, target=TARGET, input=addresses.input, control=addresses.control, seconds=seconds, seed=plan.seed
        )
        return stack.enter_context(chain)
    flags = [f"--input={addresses.input}", f"--control={addresses.control}", f"--seconds={seconds}"]
    scanner = stack.enter_context(parts.run("simulator", "forebreath", "simulate", *flags, *plan.simulator_flags))
    origin = float(parts.wait_for_line(scanner, ORIGIN_LINE).split()[-1])
    motion = disturbed(target_motion(plan.waveform, seconds), plan.injections)
    return lambda t: motion(t - origin)


def run_demo(plan: Plan) -> None:
    """Ctrl-C or SIGTERM ends it early, with the summary so far."""
    forget_settings()
    board = None
    with until_stopped(logging.ERROR) as stop, suppress(Stopped), ExitStack() as stack:
        parts = Parts(stop)
        addresses = _start_service(plan, parts, stack)
        robot = stack.enter_context(
            parts.run("robot", "forebreath_sim.robot", TARGET, addresses.output, addresses.control)
        )
        parts.wait_for(lambda: listens(addresses.monitor))
        url = f"http://{addresses.monitor}/"
        typer.echo(f"The monitor page is at {url}")
        if plan.browser:
            _open_browser(url)
        board = Scoreboard(_start_scanner(plan, parts, addresses, stack))
        start = time.monotonic()
        with view(board, plan.seconds) as show:
            while (elapsed := time.monotonic() - start) < plan.seconds:
                board.add([Step(*json.loads(line)) for line in robot.take() if line.startswith("[")])
                show(elapsed)
                parts.pause(REFRESH_S)
    if board:
        typer.echo(summary(board, describe(plan.waveform)))
    if stop.is_set():
        raise typer.Exit(INTERRUPTED)
