"""One stream of snapshots, shared by every open page. While no page is open, nothing subscribes to the service."""

import asyncio
from collections.abc import AsyncIterator, Callable

from pydantic_core import to_json

from forebreath.monitor.snapshots import Snapshots

PERIOD_S = 0.1
MAX_PAGES = 32
MAX_BACKLOG = 5  # A page that is this many events behind is disconnected.


class Broadcast:
    def __init__(self, subscribe: Callable[[], Snapshots]) -> None:
        self._subscribe = subscribe
        self._pages: set[asyncio.Queue[bytes]] = set()
        self._task: asyncio.Task[None] | None = None
        self.closing = False

    @property
    def full(self) -> bool:
        return len(self._pages) >= MAX_PAGES

    async def events(self) -> AsyncIterator[bytes]:
        """Server-sent events for one page."""
        queue: asyncio.Queue[bytes] = asyncio.Queue()
        self._pages.add(queue)
        if self._task is None:
            self._task = asyncio.create_task(self._publish())
        try:
            while (event := await queue.get()) and queue in self._pages:
                yield event
        finally:
            self._pages.discard(queue)

    async def _publish(self) -> None:
        snapshots = self._subscribe()
        try:
            while self._pages and not self.closing:
                await asyncio.sleep(PERIOD_S)
                event = b"data: %b\n\n" % to_json(snapshots.take(), inf_nan_mode="null")
                for queue in self._pages:
                    queue.put_nowait(event)
                self._pages = {queue for queue in self._pages if queue.qsize() <= MAX_BACKLOG}
        finally:
            self._task = None
            for queue in self._pages:
                queue.put_nowait(b"")
            await asyncio.to_thread(snapshots.close)
