"""The options of a command that opens a `Listener`."""

from typing import Annotated

import typer

Port = Annotated[int, typer.Option(metavar="N", help="The port to listen on.")]
Host = Annotated[str, typer.Option(metavar="IP", help="The address to listen on.")]
Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="IP", help="A client's address or subnet; repeatable. Required beyond loopback."),
]
