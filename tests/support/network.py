"""A network namespace for one test, in which programs can use the default ports and listen on every address."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

from support.programs import Program, require

REMOTE = "192.0.2.1"  # An address in the namespace that a client takes for another computer's.


@contextmanager
def private_network():
    """Gives the words that, put before a command, run it in the namespace."""
    require("ip")
    script = f"ip link set lo up && ip address add {REMOTE} dev lo && echo ready && exec sleep infinity"
    with Program(require("unshare"), "--net", "--map-root-user", "sh", "-c", script) as holder:
        holder.expect("ready")
        yield [require("nsenter"), "--target", str(holder.process.pid), "--net", "--user", "--preserve-credentials"]


def user_environment():
    """This environment's `python` and `forebreath` come first, and no setting of the developer's applies."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("FOREBREATH_")}
    return kept | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
