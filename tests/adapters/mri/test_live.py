import threading
from types import SimpleNamespace

import pytest

from forebreath_adapters.mri.live import run_live
from forebreath_adapters.mri.notices import Notices
from forebreath_client.errors import InputError
from support.service import wait_for


def job(stream, work):
    return SimpleNamespace(
        frame=SimpleNamespace(stream=SimpleNamespace(name=stream, slow=stream == "slow")), counts=True, run=work
    )


def passing_scan():
    """Its messages are the jobs themselves."""
    return SimpleNamespace(notices=Notices(), add=lambda message: [message])


def test_a_stuck_slow_frame_delays_no_fast_one_and_only_the_newest_waiting_frame_is_kept(caplog):
    started, release, done, scan = threading.Event(), threading.Event(), [], passing_scan()

    def stuck():
        started.set()
        release.wait(30)
        return ["slow 0"]

    def messages():
        yield job("slow", stuck)
        started.wait(30)
        for n in range(1, 4):
            yield job("slow", lambda n=n: [f"slow {n}"])
            yield job("fast", lambda n=n: [f"fast {n}"])
            wait_for(lambda n=n: f"fast {n}" in done)
        release.set()

    run_live(messages(), scan, done.append)
    assert done == ["fast 1", "fast 2", "fast 3", "slow 0", "slow 3"]
    assert scan.notices.counts == {"slow frames dropped": 2}
    assert "fell behind" in caplog.text


def test_a_workers_error_reaches_the_caller():
    def fail():
        raise InputError("outside the slice")

    with pytest.raises(InputError, match="outside"):
        run_live([job("fast", fail)], passing_scan(), print)
