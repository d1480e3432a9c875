"""What the predictors are shown of a waveform, and how far ahead they must see."""

from dataclasses import dataclass, replace

from forebreath_sim.streams import FAST, SLOW, StreamSpec


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    horizon: float
    streams: tuple[StreamSpec, ...] = ()  # None at all means the waveform's own samples, with nothing added.
    all_axes: bool = False  # Otherwise only the axis that moves most.
    min_axes: int = 1
    withheld: tuple[str, ...] = ()  # Streams whose arrivals are scored, but whose positions are never shown.


_CINE = StreamSpec("cine", 0.179, noise=1.0)
_BIASED = replace(FAST, gain=0.8, offset=1.5, offset_drift=1.0)
SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("paper", "An image every 179 ms with 1 mm of noise; main axis", 0.179, (_CINE,)),
        Scenario("paper-3d", "An image every 179 ms with 1 mm of noise; three axes", 0.179, (_CINE,), True, 3),
        Scenario("linac", "4 images a second with 0.5 mm of noise; main axis", 0.5, (StreamSpec("cine", 0.25, 0.5),)),
        Scenario("radial", "A fast, noisy stream and a slow, sharp, late one; main axis", 0.15, (FAST, SLOW)),
        Scenario("biased", "As radial, but the fast stream has a gain and a drifting offset", 0.15, (_BIASED, SLOW)),
        Scenario("optical", "The file's own samples with nothing added; all axes", 0.3, all_axes=True),
        Scenario(
            "cyberknife",
            "26 samples a second with 0.1 mm of noise; all axes",
            0.115,
            (StreamSpec("marker", 1 / 26, noise=0.1),),
            all_axes=True,
        ),
    )
}


def own_scenario(streams: tuple[StreamSpec, ...], horizon: float) -> Scenario:
    parts = (f"{s.name} every {1000 * s.period:.4g} ms with {s.noise:g} mm of noise" for s in streams)
    return Scenario("own", f"{'; '.join(parts)}; all axes", horizon, streams, all_axes=True)


def recorded_scenario(horizon: float) -> Scenario:
    return Scenario("recorded", "The recorded measurements, scored against the later reference ones", horizon)
