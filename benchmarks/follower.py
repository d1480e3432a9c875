"""Whether the follower keeps its limits through every stream fault, and what it costs in accuracy.

Each fault of `forebreath simulate --list-faults` gets a trial of its own, with a new engine and a new synthetic
subject (the named patterns in turn, or the recordings given with --waveform). The fault starts at 30 s, and the trial
ends 10 s after it. A 1 kHz loop judges the newest prediction as the clients do, for the service's horizon and with no
tolerance of its own, and steps the follower. After a new epoch it arms again at once, which is the hardest case.

Speed and acceleration are finite differences of the commanded positions. The errors are against the true motion, over
the steps that have a setpoint: all of them, and those where setpoints have come unbroken for half a second. The rest of
the time the follower is catching up, where a bare setpoint would have jumped.
"""

import argparse
import math
from itertools import cycle

import numpy as np

from forebreath.engine.events import Refusal
from forebreath.engine.offline import OfflineEngine
from forebreath.engine.settings import EngineSettings
from forebreath_client.follower import Follower
from forebreath_client.setpoint import judge
from forebreath_sim.faults import FAULTS, FIRST_FAULT_S, Injection, play_with_faults
from forebreath_sim.playback import target_motion
from forebreath_sim.sources import load_waveform
from forebreath_sim.streams import FAST, SLOW
from forebreath_sim.synthetic import PATTERNS

DT = 0.001
STEPS_PER_TICK = 20
SETTLING_STEPS = 500
AFTERMATH_S = 10.0
ORIGIN = 1.8e9
SETTINGS = EngineSettings()
LIMITS = [(100, 1000), (50, 250)]  # mm/s and mm/s²


def setpoints(messages, steps):
    """What `at` would give at each step."""
    driver, message, newest = OfflineEngine(SETTINGS), next(messages), None
    for step in range(steps):
        now = ORIGIN + step * DT
        while message.arrival <= now:
            result = driver.measure(message.on_wire("liver"), now)
            newest, message = newest if isinstance(result, Refusal) else result, next(messages)
        if step % STEPS_PER_TICK == 0:
            newest = next(iter(driver.engine.tick(now)), newest)
        verdict = newest and judge(newest, now, now + SETTINGS.horizon, math.inf, allow_simulated=True)
        yield None if isinstance(verdict, str) else verdict


def follow(goals, start, max_velocity, max_acceleration):
    follower = Follower(start, max_velocity=max_velocity, max_acceleration=max_acceleration)
    for goal in goals:
        yield follower.step(goal, DT)
        if goal and not follower.armed:
            follower.arm(goal)


def peaks(path):
    return [np.linalg.norm(np.diff(path, order, axis=0), axis=1).max() / DT**order for order in (1, 2)]


def run_trial(name, waveform, seed):
    """For the bare setpoint and each follower: peak speed and acceleration, and the errors in both sets of steps."""
    steps = round((FIRST_FAULT_S + FAULTS[name].seconds + AFTERMATH_S) / DT)
    injections = [Injection(name, FIRST_FAULT_S)]
    motion, messages = play_with_faults(target_motion(waveform), [FAST, SLOW], injections, seed, ORIGIN)
    goals = list(setpoints(messages, steps))
    truth = motion(np.arange(steps) * DT + SETTINGS.horizon)
    present = np.array([goal is not None for goal in goals])
    epochs = np.array([goal.epoch if goal else -1 for goal in goals])
    changed = np.maximum.accumulate(np.where(np.diff(epochs, prepend=-1) != 0, np.arange(steps), 0))
    settled = present & (np.arange(steps) - changed >= SETTLING_STEPS)

    given = np.array([goal.position for goal in goals if goal])
    held = given[np.maximum(np.cumsum(present) - 1, 0)]
    for path in [held, *(np.array(list(follow(goals, given[0], *limits))) for limits in LIMITS)]:
        error = np.linalg.norm(path - truth, axis=1)
        yield *peaks(path), error[present], error[settled]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--waveform", nargs="+", default=PATTERNS)
    trials = [
        list(run_trial(name, load_waveform(spec, seconds=100, seed=seed), seed))
        for seed, (name, spec) in enumerate(zip(FAULTS, cycle(parser.parse_args().waveform)))
    ]
    print(f"{len(trials)} faults{'peak mm/s':>34}{'peak mm/s²':>14}{'RMSE mm':>10}{'settled':>10}")
    for limits, results in zip([None, *LIMITS], zip(*trials, strict=True), strict=True):
        speed, acceleration, *errors = zip(*results, strict=True)
        overall, settled = (np.sqrt(np.mean(np.concatenate(each) ** 2)) for each in errors)
        name = "follower, {} mm/s, {} mm/s²".format(*limits) if limits else "bare setpoint"
        print(f"{name:32}{max(speed):11.1f}{max(acceleration):14.1f}{overall:10.3f}{settled:10.3f}")
        if limits and not (max(speed) <= limits[0] * (1 + 1e-9) and max(acceleration) <= limits[1] * (1 + 1e-9)):
            raise SystemExit("The follower exceeded its limits.")


if __name__ == "__main__":
    main()
