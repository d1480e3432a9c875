"""Runs another program beside a test, and reads what it prints."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.service import wait_for

FOREBREATH = [sys.executable, "-m", "forebreath"]


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed (see .ci/peers/)")


class Program:
    """A context manager. Standard output and standard error are read together."""

    def __init__(self, *command, **options):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "output")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)

    def output(self):
        return self._log.read_text()

    def lines(self):
        return self.output().split("\n")[:-1]

    def expect(self, text, after=0):
        """The first whole line that holds `text`, among those after the first `after`."""
        return wait_for(lambda: next((line for line in self.lines()[after:] if text in line), ""), what=self.output)

    def stop(self):
        self.process.terminate()
        return self.process.wait(20)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._folder:
            self.process.kill()
            self.process.wait()
