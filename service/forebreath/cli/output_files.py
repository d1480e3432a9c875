"""What the commands check before they write a file, and how a user's text stays text in it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from forebreath_client.errors import InputError

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
# Where a spreadsheet would begin a formula, also one that splits the line at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t])(?=[\s\"]*[=+\-@])")


def check_output(path: Path, suffixes: tuple[str, ...], inputs: Sequence[str] = ()) -> None:
    """Before the work, so that a slip of the hand costs neither an input nor an hour."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{path} cannot be the output, which needs a file name that ends in {' or '.join(suffixes)}")
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise InputError(f"{path} is one of the inputs, and would be overwritten")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written; check that its folder exists")


def check_track_outputs(out: Path | None, preview: Path | None, *inputs: Path) -> None:
    """Before any work is done: the outputs can be written, and will replace neither an input nor each other."""
    for path, option, suffix in ((out, "--out", ".csv"), (preview, "--preview", ".png")):
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{option} needs a file's name in a folder that exists, not {path}")
        if path.is_file() and any(path.samefile(other) for other in inputs):
            raise InputError(f"{option} would overwrite an input")
        if path.is_file() and path.suffix.lower() != suffix:
            raise InputError(f"{option} would overwrite a file that is not a {suffix}")
    if out and preview and out.resolve() == preview.resolve():
        raise InputError("--out and --preview need different files")


def without_formulas(cell: str) -> str:
    return _FORMULA.sub(r"\1'", cell)
