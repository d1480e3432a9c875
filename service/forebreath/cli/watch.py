"""`forebreath watch`."""

import json
import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import forebreath_client
from forebreath.cli.options import CONTROL, INPUT, OUTPUT, Control, Input, Keys, Output

if TYPE_CHECKING:
    from forebreath_client.feed import Feed

app = typer.Typer()

NOTHING_CAME = 1
WAIT_S = 0.05
QUIET_S = 1.0  # After this long with no prediction, the cause is given.


def _line(feed: "Feed", target: str) -> str:
    prediction = feed.latest_unchecked(target)
    if prediction is None:
        return f"{target}: {feed.why(target)}"
    x, y, z = prediction["position"]
    return (
        f"{target}  {x:8.2f} {y:8.2f} {z:8.2f} mm {prediction['frame']}  bound {prediction['bound']:5.2f} mm  "
        f"{feed.why(target) or 'ok'}{'  (simulated)' if prediction['simulated'] else ''}"
    )


def _why_quiet(feed: "Feed", target: str | None) -> str:
    status = feed.status
    if status is None:
        return feed.why() or "the service has sent no status yet"
    if target is not None and status["targets"]:
        return f"the service has no target '{target}', only {', '.join(map(repr, status['targets']))}"
    if status["refused"]:
        newest = min(status["refused"].values(), key=lambda refusals: refusals["age"])
        return f"the service is running, and refuses its input: {newest['reason']}"
    return "the service is running, and no measurement has reached it"


def _arrivals(feed: "Feed", target: str | None, seconds: float) -> Iterator[list[str]]:
    """The targets with a new prediction, again and again. While there are none, says why, once for each cause."""
    heard = start = time.monotonic()
    said = ""
    while (left := start + seconds - time.monotonic()) > 0:
        if readings := feed.wait(min(WAIT_S, left)):
            heard, said = time.monotonic(), ""
            yield [reading.prediction["target"] for reading in readings]
        elif time.monotonic() - heard > min(QUIET_S, seconds - WAIT_S) and (cause := _why_quiet(feed, target)) != said:
            typer.echo(f"No predictions: {cause}", err=True)
            said = cause


@app.command()
def watch(
    target: Annotated[str | None, typer.Argument(help="Every target if left out.")] = None,
    every: Annotated[float, typer.Option(min=0, metavar="S", help="Time between a target's lines; 0 for all.")] = 0.5,
    seconds: Annotated[float | None, typer.Option(min=0, metavar="S", help="Stop after this long.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each message as a line of JSON.")] = False,
    output: Output = OUTPUT,
    control: Control = CONTROL,
    keys: Keys = None,
    input: Input = INPUT,
) -> None:
    """Show the predictions on the wire, and when there are none, why not. The input address is not used.

    A change of status is shown at once. With --seconds, the exit status is 1 if no prediction came.
    """
    shown: dict[str, tuple[float, bool]] = {}
    with forebreath_client.Feed(target, output=output, control=control, keys=keys, allow_simulated=True) as feed:
        for names in _arrivals(feed, target, math.inf if seconds is None else seconds):
            for name in names:
                now, usable = time.monotonic(), not feed.why(name)
                if name not in shown or now - shown[name][0] >= every or usable != shown[name][1]:
                    shown[name] = now, usable
                    line = f"{time.strftime('%H:%M:%S')}  {_line(feed, name)}"
                    typer.echo(json.dumps(feed.latest_unchecked(name)) if as_json else line)
    if not shown:
        raise typer.Exit(NOTHING_CAME)
