"""One target's predictions, for a control loop that asks at its own pace."""

import threading
from typing import Self

from forebreath_client import wire
from forebreath_client.feed import Feed
from forebreath_client.keys import KeyPath
from forebreath_client.messages import Prediction
from forebreath_client.setpoint import Setpoint

CLOSE_CHECK_S = 0.1  # How soon the receiving thread sees that it should end.


class Subscriber:
    """Receives on a thread of its own, so that `at` never touches a socket and never waits.

    `control=None` skips the clock probes, and is right only where the service runs on this computer.
    """

    def __init__(
        self,
        target: str,
        *,
        output: str = wire.OUTPUT,
        control: str | None = wire.CONTROL,
        keys: KeyPath | None = None,
        allow_simulated: bool = False,
    ) -> None:
        self.target = target
        self._feed = Feed(target, output=output, control=control, keys=keys, allow_simulated=allow_simulated)
        self._why: str | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._keep_receiving, name="forebreath subscriber", daemon=True)
        self._thread.start()

    def _keep_receiving(self) -> None:
        with self._feed:
            while not self._closing:
                self._feed.wait(CLOSE_CHECK_S)

    def at(self, t: float, tolerance: float) -> Setpoint | None:
        """The target at `t` on this computer's `time.time()`, if it is known to within `tolerance` mm."""
        verdict = self._feed.check(self.target, t, tolerance)
        if isinstance(verdict, str):
            self._why = verdict
            return None
        self._why = ""
        return verdict

    def why(self) -> str:
        """Why the last `at` gave nothing, or "" if it gave a setpoint. Before the first, how things stand."""
        return self._feed.why(self.target) if self._why is None else self._why

    def latest_unchecked(self) -> Prediction | None:
        """The newest message, even if it is invalid or old. For display, never for steering."""
        return self._feed.latest_unchecked(self.target)

    def close(self) -> None:
        self._closing = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
