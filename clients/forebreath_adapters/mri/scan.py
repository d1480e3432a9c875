"""One scan: MRD messages in, jobs out. It has no socket and no thread; its driver chooses where the jobs run."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import ismrmrd

from forebreath_adapters.mri.clock import ScannerClock
from forebreath_adapters.mri.mrd import Header, Message, Picture, Readout
from forebreath_adapters.mri.notices import Notices
from forebreath_adapters.mri.slices import Frame, ImageSlice, RadialSlice
from forebreath_adapters.mri.spokes import NOT_IMAGING, is_radial
from forebreath_adapters.mri.tracking import Plan, Track, Tracking
from forebreath_client.errors import InputError

MAX_SLICES = 4  # Their streams fill the service's limit for a target.
MAX_WARM_UP_BYTES = 2**30  # Five seconds of 64 coils is a third of this.
MAX_WARM_UP_MESSAGES = 30_000
MAX_COUNTED_STEP_S = 1.0  # A pause is no part of the warm-up.
TRACKED_IMAGE_TYPES = (0, ismrmrd.IMTYPE_MAGNITUDE, ismrmrd.IMTYPE_COMPLEX)  # 0 is not stated.


class Job(NamedTuple):
    """A frame to reconstruct and track. Those of one stream must run in order, but any may be dropped."""

    tracking: Tracking
    frame: Frame
    t: float
    warm: bool
    counts: bool  # Whether tracks would be lost with it.

    def run(self) -> Iterable[Track]:
        # A frame of the warm-up may still be waiting when that ends, and its time has not been checked.
        late = self.tracking.ready and not self.counts
        return [] if late else self.tracking.process(self.frame, self.t, self.warm)


class Scan:
    """A new header, a moved table or a changed slice starts the tracking afresh, in a new epoch."""

    def __init__(self, plan: Plan, clock: type[ScannerClock] = ScannerClock, replayed: bool = False) -> None:
        self.notices = Notices()
        self.tracked = False
        self._plan, self._clock_type, self._replayed = plan, clock, replayed
        self._begin(Header())

    def _begin(self, header: Header) -> None:
        self._header = header
        self._clock = self._clock_type(self._plan.settings.tick, self._plan.settings.delay)
        self._start_tracking()

    def _start_tracking(self) -> None:
        self._tracking = Tracking(self._plan, self.notices, self._header.simulated or self._replayed)
        self._slices: dict[Hashable, Any] = {}
        self._latest: dict[str, float] = {}
        self._elapsed, self._table = 0.0, b""
        self._held_bytes = self._held_messages = 0

    def add(self, message: Message) -> list[Job]:
        if isinstance(message, Header):
            self._begin(message)
            return []
        if not self._wanted(message):
            return []
        clock, warm_up = self._clock, self._plan.settings.warm_up
        clock.advance(message.head.acquisition_time_stamp)
        part = self._slice_of(message)
        self._elapsed += min(max(clock.step, 0), MAX_COUNTED_STEP_S)
        warm, ready = self._elapsed >= warm_up, self._tracking.ready
        self.tracked |= warm
        if not warm:
            self._hold(message)

        jobs = []
        for frame in part.add(message, clock.t, clock.step):
            name = frame.stream.name
            repeated, self._latest[name] = frame.t == self._latest.get(name), frame.t
            if repeated:
                self.notices.count("frames skipped", "their time stamps do not advance")
            elif not ready:
                jobs += [] if frame.stream.slow else [Job(self._tracking, frame, frame.t, warm, counts=False)]
            elif trouble := clock.trouble():
                self.notices.count("frames dropped for their time", trouble)
            elif frame.stream.trackers:
                jobs.append(Job(self._tracking, frame, clock.local(frame.t), warm, counts=True))
        return jobs

    def _wanted(self, message: Readout | Picture) -> bool:
        if isinstance(message, Picture):
            return message.head.image_type in TRACKED_IMAGE_TYPES and not message.head.contrast
        if message.head.flags & NOT_IMAGING or message.head.idx.contrast:
            return False
        if not is_radial(message, self._header):
            self.notices.count("readouts skipped", "they are not radial; have the scanner send its images instead")
            return False
        return True

    def _slice_of(self, message: Readout | Picture) -> Any:
        """Slices are told apart by their geometry, since scanners number them in different ways."""
        head = message.head
        placing = (head.position, head.read_dir, head.phase_dir, head.patient_table_position)
        if isinstance(message, Readout):
            form: Hashable = message.data.shape, message.trajectory.shape, head.discard_pre, head.discard_post
        else:
            form = message.pixels.shape, bytes(head.field_of_view), str(message.directions)
        key = form, *map(bytes, placing)
        if key in self._slices:
            return self._slices[key]

        table = bytes(head.patient_table_position)
        if self._slices and (self._elapsed >= self._plan.settings.warm_up or table != self._table):
            self.notices.count("fresh starts", "the slice or the table has moved, so the targets are chosen again")
            self._start_tracking()
        number, self._table = len(self._slices), table
        if number == MAX_SLICES:
            raise InputError(f"the scan has more than {MAX_SLICES} slices, or a slice that keeps moving")
        if isinstance(message, Readout):
            self._slices[key] = RadialSlice(number, message, self._header, self._plan.settings, self.notices)
        else:
            self._slices[key] = ImageSlice(number, message, self._plan.settings, self.notices)
        self._tracking.slices.append(self._slices[key])
        return self._slices[key]

    def _hold(self, message: Readout | Picture) -> None:
        self._held_bytes += (message.data if isinstance(message, Readout) else message.pixels).nbytes
        self._held_messages += 1
        if self._held_bytes > MAX_WARM_UP_BYTES or self._held_messages > MAX_WARM_UP_MESSAGES:
            raise InputError("the warm-up holds too much data; check the time stamps and --tick, or shorten --warm-up")

    def check_finished(self) -> None:
        if not self.tracked:
            raise InputError(
                f"the scan ended after {self._elapsed:.1f} s of spokes or images, within the warm-up of "
                f"{self._plan.settings.warm_up:g} s; scan for longer, shorten --warm-up or check --tick"
            )


def track_messages(messages: Iterable[Message], scan: Scan) -> Iterator[Track]:
    """Every frame in turn, as fast as it goes."""
    for message in messages:
        for job in scan.add(message):
            yield from job.run()
