"""`forebreath keygen`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from forebreath_client.errors import InputError

app = typer.Typer()


def _names(what: str) -> Any:
    return typer.Option(metavar="NAME", help=f"Make NAME.key, which may {what}. Repeatable.")


@app.command()
def keygen(
    folder: Annotated[Path, typer.Argument(help="Where the key files go.")] = Path("keys"),
    subscriber: Annotated[list[str] | None, _names("read predictions and the status")] = None,
    publisher: Annotated[list[str] | None, _names("also publish measurements")] = None,
    operator: Annotated[list[str] | None, _names("also reset, retrain and change the horizon")] = None,
) -> None:
    """Make keys for connections beyond this computer, or add clients to a folder of keys.

    With no names, a new folder gets the subscriber 'robot', the publisher 'scanner' and the operator 'operator'.
    """
    from forebreath.daemon.keyring import SERVICE_FILE, Client, Role, make_keys

    names = {Role.SUBSCRIBER: subscriber, Role.PUBLISHER: publisher, Role.OPERATOR: operator}
    if not any(names.values()):
        if (folder / SERVICE_FILE).exists():
            raise InputError(
                f"{folder} already has keys. To add a client, pass --subscriber, --publisher or --operator"
            )
        names = {Role.SUBSCRIBER: ["robot"], Role.PUBLISHER: ["scanner"], Role.OPERATOR: ["operator"]}
    for path in make_keys(folder, [Client(name, role) for role in names for name in names[role] or ()]):
        typer.echo(f"Made {path}")
    typer.echo(f"Start the service with --keys {folder / SERVICE_FILE}, and move each other file to its client.")
