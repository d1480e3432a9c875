"""The predictor with no service and no sockets, on two minutes of synthetic breathing at 10 Hz."""

import numpy as np

from forebreath import Predictor
from forebreath_sim.synthetic import pattern

breathing = pattern("regular", seconds=121)
rng = np.random.default_rng(0)
predictor = Predictor(horizon=0.15)

errors, bounds, unpredicted = [], [], []
for t in np.arange(0, 120, 0.1):
    measured = breathing.at(t) + rng.normal(0, 0.1, 3)  # In mm. Your tracker's position goes here.
    estimate = predictor.update(measured, t)
    if estimate.valid:  # Otherwise estimate.reason says why not.
        truth = breathing.at(estimate.t)
        errors.append(np.linalg.norm(estimate.position - truth))
        bounds.append(estimate.bound)
        unpredicted.append(np.linalg.norm(measured - truth))

print(f"RMSE with prediction: {np.sqrt(np.mean(np.square(errors))):.2f} mm")
print(f"RMSE without: {np.sqrt(np.mean(np.square(unpredicted))):.2f} mm")
print(f"Within the bound: {np.mean(np.less_equal(errors, bounds)):.0%} of {len(errors)} valid predictions")
