"""How each published predictor's time grows with the trace.

The engine runs on 200 s and on 2,000 s of synthetic breathing in the `paper` scenario, training included, as in
`forebreath evaluate`. Times are CPU time, after a run that compiles the kernels.
"""

import time

from forebreath.evaluation.scenarios import SCENARIOS
from forebreath.evaluation.simulated import simulate
from forebreath.predictors.registry import PREDICTORS
from forebreath_sim.synthetic import pattern


def timed(waveform, name):
    began = time.process_time()
    track = simulate(waveform, SCENARIOS["paper"], name, seed=0, warm_up=36)
    return time.process_time() - began, len(track.t)


if __name__ == "__main__":
    short, long = pattern("regular", 200), pattern("regular", 2000)
    for name in (name for name, place in PREDICTORS.items() if ".published." in place):
        timed(short, name)
        brief = sum(timed(short, name)[0] for _ in range(5)) / 5
        seconds, count = timed(long, name)
        print(f"{name:7}{1e6 * seconds / count:5.0f} µs a sample; 10 times the trace takes {seconds / brief:.1f} times")
