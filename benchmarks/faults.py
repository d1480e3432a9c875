"""Whether valid predictions keep their promise under every stream fault, mixed at random.

Method: trials of 10 simulated minutes, each with a new engine and a new synthetic subject (the named patterns in
turn), or with --waveform the given recordings in turn. The streams are the simulator's `fast` and `slow`; `fast` sees
80% of the motion and has a drifting offset, and both have jitter and dropouts. From 30 s on, faults drawn from
`forebreath simulate --list-faults` start at random, on average every 30 s, so some overlap. Messages pass the wire's
checks and the engine on a Unix clock, with ticks in the silences and each fit handed over 0.5 s late.

Covered is the share of valid predictions whose error against the true motion is within their bound. Available is the
share of the time, from 30 s on, for which the newest prediction is valid and unexpired. A fault's row counts its span
and the 5 s after it. The default of 10 simulated hours takes several minutes; Ctrl-C reports the trials so far.
"""

import argparse
import signal
from collections import defaultdict
from itertools import takewhile

import numpy as np

from forebreath.engine.events import Refusal
from forebreath.engine.offline import OfflineEngine
from forebreath.engine.settings import EngineSettings
from forebreath_sim.faults import FAULTS, FIRST_FAULT_S, Injection, play_with_faults
from forebreath_sim.playback import target_motion
from forebreath_sim.sources import load_waveform
from forebreath_sim.streams import parse_stream
from forebreath_sim.synthetic import PATTERNS

TRIAL_S = 600.0
FAULT_INTERVAL_S = 30.0
AFTERMATH_S = 5.0
TICK_S = 0.02
ORIGIN = 1.8e9
REQUIRED_COVERAGE = 0.9
STREAMS = [
    parse_stream("fast:gain=0.8,offset=1.5,offset-drift=1,jitter=0.005,dropout=0.01"),
    parse_stream("slow:jitter=0.01,dropout=0.01"),
]


def draw_faults(rng, names):
    starts = np.sort(rng.uniform(FIRST_FAULT_S, TRIAL_S, rng.poisson((TRIAL_S - FIRST_FAULT_S) / FAULT_INTERVAL_S)))
    return [Injection(str(rng.choice(names)), start) for start in starts]


def run_trial(waveform, injections, settings, seed):
    """A row for each prediction: issued, valid, seconds for which it could be acted on, error and bound."""
    motion, messages = play_with_faults(target_motion(waveform), STREAMS, injections, seed, ORIGIN)
    driver, tick, rows = OfflineEngine(settings), ORIGIN, []
    for message in takewhile(lambda message: message.arrival < ORIGIN + TRIAL_S, messages):
        predictions = []
        while tick < message.arrival:
            predictions += driver.engine.tick(tick)
            tick += TICK_S
        result = driver.measure(message.on_wire("liver"), message.arrival)
        predictions += [] if isinstance(result, Refusal) else [result]
        rows += [(p["issued"], p["valid_until"], p["t"], p["valid"], p["bound"], *p["position"]) for p in predictions]
    table = np.array(rows)
    (issued, expiry, t), valid, bound = (table[:, :3] - ORIGIN).T, table[:, 3] > 0, table[:, 4]
    replaced = np.append(issued[1:], TRIAL_S)
    usable = valid * np.maximum(np.minimum(expiry, replaced) - issued, 0)
    error = np.linalg.norm(table[:, 5:] - motion(t), axis=1)
    return np.rec.fromarrays(
        [issued, valid, replaced - issued, usable, error, bound], names="issued,valid,seconds,usable,error,bound"
    )[issued >= FIRST_FAULT_S]


def report(name, parts):
    rows = np.concatenate(parts)
    valid = rows[rows["valid"]]
    covered = np.mean(valid["error"] <= valid["bound"]) if len(valid) else np.nan
    rms, worst = (np.sqrt(np.mean(valid["error"] ** 2)), valid["error"].max()) if len(valid) else (np.nan, np.nan)
    available = rows["usable"].sum() / rows["seconds"].sum()
    print(f"{name:<16}{len(parts):>6}{covered:>9.1%}{available:>11.1%}{rms:>9.2f}{worst:>10.1f}")
    return covered


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=float, default=10.0)
    parser.add_argument("--predictor", default="forebreath")
    parser.add_argument("--waveform", nargs="+", default=PATTERNS)
    parser.add_argument("--fault", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    settings, rng = EngineSettings(predictor=arguments.predictor), np.random.default_rng(arguments.seed)
    trials, calm, by_fault = [], [], defaultdict(list)
    interrupts = []
    signal.signal(signal.SIGINT, lambda *_: interrupts.append(True))
    for index in range(max(1, round(arguments.hours * 3600 / TRIAL_S))):
        seed, injections = int(rng.integers(2**31)), draw_faults(rng, arguments.fault)
        waveform = load_waveform(arguments.waveform[index % len(arguments.waveform)], seconds=TRIAL_S + 20, seed=seed)
        rows = run_trial(waveform, injections, settings, seed)
        untouched = np.ones(len(rows), bool)
        for name, start in injections:
            during = (rows.issued >= start) & (rows.issued < start + FAULTS[name].seconds + AFTERMATH_S)
            by_fault[name].append(rows[during])
            untouched &= ~during
        trials.append(rows)
        calm.append(rows[untouched])
        if interrupts:
            break
    print(f"{len(trials) * TRIAL_S / 3600:.1f} simulated hours, predictor {arguments.predictor}")
    print(f"{'fault':<16}{'times':>6}{'covered':>9}{'available':>11}{'RMS mm':>9}{'worst mm':>10}")
    for name in filter(by_fault.__contains__, FAULTS):
        report(name, by_fault[name])
    report("between faults", calm)
    if not report("overall", trials) >= REQUIRED_COVERAGE:
        raise SystemExit(f"Fewer than {REQUIRED_COVERAGE:.0%} of the valid predictions were within their bound.")


if __name__ == "__main__":
    main()
