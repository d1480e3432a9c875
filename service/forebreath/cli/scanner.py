"""`forebreath scanner`: an MRD server that turns spokes or images into tracks."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from forebreath.cli.listen_options import Allow, Host, Port
from forebreath.cli.options import CONTROL, INPUT, Control, Input, Keys
from forebreath.cli.output_files import check_track_outputs
from forebreath_adapters.listener import LOOPBACK, Listener
from forebreath_adapters.mri.settings import PORT, ScannerSettings
from forebreath_client.errors import InputError

app = typer.Typer()

DEFAULT = ScannerSettings()
Preview = Annotated[Path | None, typer.Option(metavar="F.png", help="Draw the reference image with the boxes.")]


@app.command()
def scanner(
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X,Y,Z", help="A target at end-exhale, in LPS mm; repeatable.")
    ] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=TOP,BOTTOM,LEFT,RIGHT[@SLICE]", help="A target in the preview's pixels; repeatable."
        ),
    ] = None,
    snap: Annotated[bool, typer.Option("--snap", help="Move each target to the clearest round spot nearby.")] = False,
    preview: Preview = None,
    delay: Annotated[
        float | None,
        typer.Option(metavar="S", help="From an acquisition's middle to its arrival here. Required for live input."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="F.csv", help="Also write the tracks to this file.")] = None,
    publish: Annotated[bool, typer.Option(help="Send the tracks to the service.")] = True,
    replay: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Play an MRD file: in real time, or at full speed with --no-publish."),
    ] = None,
    port: Port = PORT,
    host: Host = LOOPBACK,
    allow: Allow = None,
    once: Annotated[bool, typer.Option("--once", help="Exit after one connection.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log only trouble.")] = False,
    template_size: Annotated[float, typer.Option(metavar="MM", help="For --target.")] = DEFAULT.template_size,
    warm_up: Annotated[float, typer.Option(metavar="S", help="How long to watch before tracking.")] = DEFAULT.warm_up,
    fast_spokes: Annotated[int, typer.Option(metavar="N", help="Spokes in a fast frame.")] = DEFAULT.fast_spokes,
    slow_spokes: Annotated[int, typer.Option(metavar="N", help="Spokes in a slow frame.")] = DEFAULT.slow_spokes,
    fast_matrix: Annotated[int, typer.Option(metavar="N", help="A fast frame's resolution.")] = DEFAULT.fast_matrix,
    tick: Annotated[float, typer.Option(metavar="S", help="The unit of the scanner's time stamps.")] = DEFAULT.tick,
    angle_step: Annotated[
        float,
        typer.Option(
            metavar="DEGREES", show_default=False, help="Between spokes with no trajectory.  [default: golden]"
        ),
    ] = DEFAULT.angle_step,
    conjugate: Annotated[bool, typer.Option("--conjugate", help="For spokes whose image is upside down.")] = False,
    window: Annotated[
        float | None, typer.Option(metavar="S", help="How long one of the scanner's own images takes to acquire.")
    ] = None,
    scale: Annotated[
        str, typer.Option(metavar="X,Y,Z", help="Corrections from 'calibrate'; negative mirrors.")
    ] = "1,1,1",
    sigma: Annotated[
        list[str] | None,
        typer.Option(metavar="STREAM=MM", help="A stream's least error, from 'calibrate'; repeatable."),
    ] = None,
    input: Input = INPUT,
    control: Control = CONTROL,
    keys: Keys = None,
) -> None:
    """Turn a scanner's MRD stream, of radial spokes or of images, into tracks.

    With only --preview, it draws the slices to choose targets on.
    """
    import gc
    import logging

    from forebreath.cli.lifetime import until_stopped
    from forebreath_adapters.mri.outlet import COLUMNS, Outlet
    from forebreath_adapters.mri.replay import play
    from forebreath_adapters.mri.server import serve
    from forebreath_adapters.mri.targets import parse_numbers, parse_targets
    from forebreath_adapters.mri.tracking import Plan
    from forebreath_client import Publisher

    targets = parse_targets(target or [], box or [])
    if not targets and not preview:
        raise InputError("give a --target or a --box; to choose one, first draw the slice with --preview F.png")
    if targets and not replay and delay is None:
        raise InputError(
            "live input needs the scanner's fixed --delay in seconds: no filter can see it, and 100 ms is 2 mm. "
            "Measure it with 'forebreath calibrate' on a track recorded with --delay 0"
        )
    pairs = (text.rpartition("=") for text in sigma or [])
    settings = ScannerSettings(
        delay=delay or 0.0,
        tick=tick,
        warm_up=warm_up,
        template_size=template_size,
        snap=snap,
        fast_spokes=fast_spokes,
        slow_spokes=slow_spokes,
        fast_matrix=fast_matrix,
        angle_step=angle_step,
        conjugate=conjugate,
        window=window,
        scale=tuple(parse_numbers(scale, "--scale", "X,Y,Z")),
        sigma={stream: parse_numbers(value, "--sigma", "STREAM=MM")[0] for stream, _, value in pairs},
    )
    plan, publish = Plan(targets, settings, preview), publish and bool(targets)
    if replay:
        replay.open("rb").close()
    check_track_outputs(out, preview, *filter(None, [replay]))
    if out and not replay and out.exists() and out.stat().st_size > len(",".join(COLUMNS)) + 2:
        raise InputError(f"{out} is not empty, and a live recording cannot be made again; choose another --out")

    with ExitStack() as stack:
        stop = stack.enter_context(until_stopped(logging.WARNING if quiet else logging.INFO))
        listener = None if replay else stack.enter_context(Listener(host, port, allow or []))
        publisher = None
        if publish:
            publisher = Publisher(targets[0].name, "fast", frame="LPS", input=input, control=control, keys=keys)
            stack.enter_context(publisher)
        file = stack.enter_context(out.open("w", buffering=1, encoding="utf-8")) if out else None
        outlet = Outlet(publisher, file)
        gc.freeze()  # A full collection of the imported modules would stall a frame.
        if listener:
            typer.echo(f"Listening for MRD on {listener.host}:{listener.port}")
            serve(listener, plan, outlet, stop, once=once)
        elif replay:
            play(replay, plan, outlet, stop, real_time=publish)
