import os
from pathlib import Path

import pytest
from hypothesis import settings

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of recordings, which holds volunteers/, traces/ and formats/."""
    folder = os.environ.get("FOREBREATH_TEST_DATA")
    if not folder:
        pytest.skip("set FOREBREATH_TEST_DATA to the folder of recordings (see CONTRIBUTING.md)")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, and gives its exit status, standard output and standard error."""
    from forebreath.cli.main import run

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report
