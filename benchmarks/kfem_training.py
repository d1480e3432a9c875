"""`kfem`'s EM training against pykalman's, on the same model.

Both run 50 iterations that learn F, Q and R of three states, from the same constant-acceleration start, on 200 and on
500 noisy samples of synthetic breathing at 179 ms. Times are CPU time; ours is the mean of 20 runs after compiling.
The two learned models are compared after 10 iterations: later, rounding makes pykalman's Q asymmetric, and it drifts.
"""

import time

import numpy as np
from pykalman import KalmanFilter

from forebreath.predictors.published import em
from forebreath.predictors.published.kfem import ITERATIONS, starting_model
from forebreath_sim.synthetic import pattern

PERIOD_S = 0.179
REPEATS = 20
COMPARED_AT = 10
LEARNED = ["transition_matrices", "transition_covariance", "observation_covariance"]


def compare(count):
    y = pattern("regular", 100).at(PERIOD_S * np.arange(count))[:, 2] + np.random.default_rng(0).normal(size=count)
    y -= y.mean()
    F, Q, R, x0, P0 = start = starting_model(y, PERIOD_S)
    ours = em.train(y, *start, COMPARED_AT)
    began = time.process_time()
    for _ in range(REPEATS):
        em.train(y, *start, ITERATIONS)
    our_time = (time.process_time() - began) / REPEATS

    peer = KalmanFilter(F, np.eye(1, 3), Q, [[R]], initial_state_mean=x0, initial_state_covariance=P0)
    began = time.process_time()
    peer.em(y, n_iter=COMPARED_AT, em_vars=LEARNED)
    apart = max(np.abs(getattr(peer, name) - value).max() for name, value in zip(LEARNED, ours, strict=False))
    peer.em(y, n_iter=ITERATIONS - COMPARED_AT, em_vars=LEARNED)
    peer_time = time.process_time() - began
    print(
        f"{count} samples: ours {1000 * our_time:.1f} ms, pykalman {1000 * peer_time:.0f} ms, "
        f"{peer_time / our_time:.0f} times faster; the models differ by {apart:.1e}"
    )


if __name__ == "__main__":
    compare(200)
    compare(500)
