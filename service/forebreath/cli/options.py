"""The options of every command that talks to the service.

Use them with the wire's defaults: `input: Input = INPUT, output: Output = OUTPUT, keys: Keys = None`.
"""

from pathlib import Path
from typing import Annotated

import typer

from forebreath_client.wire import CONTROL, INPUT, OUTPUT

__all__ = ["CONTROL", "INPUT", "OUTPUT", "Control", "Input", "Keys", "Output"]

Input = Annotated[
    str, typer.Option("--input", envvar="FOREBREATH_INPUT", metavar="ADDRESS", help="The service's input address.")
]
Output = Annotated[
    str, typer.Option("--output", envvar="FOREBREATH_OUTPUT", metavar="ADDRESS", help="The service's output address.")
]
Control = Annotated[
    str,
    typer.Option("--control", envvar="FOREBREATH_CONTROL", metavar="ADDRESS", help="The service's control address."),
]
Keys = Annotated[
    Path | None,
    typer.Option("--keys", envvar="FOREBREATH_KEYS", metavar="FILE", help="A key file from 'forebreath keygen'."),
]
