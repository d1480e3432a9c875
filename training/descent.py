"""Gradient descent on the examples, through time in chunks."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from examples import Example
from network import Network, State
from torch import Tensor

from forebreath.estimation.features import FEATURES, ODD
from forebreath.estimation.layout import LEADS

LANES = 64
CHUNK = 128  # Steps that a gradient reaches back through: three to eight breaths.
PEAK_RATE = 3e-3
WEIGHT_DECAY = 0.1
WARM_UP = 200
KEEP_MEMORY = 0.2  # The share of subjects that start on another's memory, so that hours of running are no novelty.
HUBER = 4.0  # In the subject's RMS errors; beyond it the loss grows only linearly.
COVERAGE, NORMAL_QUANTILE = 0.95, 1.96
BOUND_WEIGHT = 0.5
# Robots mostly ask for leads of 0.1 to 0.6 s.
LEAD_WEIGHT = torch.tensor(np.interp(LEADS, [0, 0.2, 0.6, 1.2, 2.5], [0.5, 1, 1, 0.3, 0.08]), dtype=torch.float32)


def _lane(examples: Sequence[Example], rng: np.random.Generator) -> Iterator[tuple[bool, list[np.ndarray]]]:
    """Endless chunks of random subjects, half of them mirrored, with whether the memory starts afresh."""
    while True:
        stepped, latest, residual, weight = examples[int(rng.integers(len(examples)))]
        sign = np.float32(rng.choice([-1, 1]))
        mirror = np.where(np.arange(FEATURES) < ODD, sign, np.float32(1))
        for start in range(0, len(stepped) - CHUNK + 1, CHUNK):
            part = slice(start, start + CHUNK)
            afresh = start == 0 and rng.random() > KEEP_MEMORY
            yield afresh, [stepped[part] * mirror, latest[part] * mirror, residual[part] * sign, weight[part]]


def losses(correction: Tensor, widening: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The squared error as a share of the filter's, and the pinball loss of the 95% bound's logarithm."""
    error = residual - correction
    share = LEAD_WEIGHT / LEAD_WEIGHT.mean()
    scaled = error * weight.sqrt()
    squared = 2 * torch.nn.functional.huber_loss(scaled, torch.zeros_like(scaled), reduction="none", delta=HUBER)
    beyond = torch.log(error.detach().abs() / NORMAL_QUANTILE + 1e-3) - widening
    pinball = torch.maximum(COVERAGE * beyond, (COVERAGE - 1) * beyond) * (weight > 0)
    return (squared * share).mean(), (pinball * share).mean()


def descend(
    network: Network, examples: Sequence[Example], steps: int, report: Callable[[int, float], None], seed: int = 0
) -> None:
    """Trains in place. `report` is told the step and the mean squared-error loss since it was last told."""
    rng = np.random.default_rng(seed)
    lanes = [_lane(examples, rng) for _ in range(LANES)]
    matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
    biases = [parameter for parameter in network.parameters() if parameter.ndim == 1]
    optimisers = [
        torch.optim.Muon(matrices, PEAK_RATE, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(biases, PEAK_RATE, weight_decay=0),
    ]
    halved = torch.cpu._is_avx512_bf16_supported()
    state: State | None = None
    recent = []
    for step in range(1, steps + 1):
        afresh, chunks = zip(*(next(lane) for lane in lanes), strict=True)
        stepped, latest, residual, weight = (
            torch.from_numpy(np.stack(column, axis=1)).float() for column in zip(*chunks, strict=True)
        )
        if state is not None:
            kept = ~torch.tensor(afresh)[:, None]
            state = state[0].detach() * kept, state[1].detach() * kept
        with torch.autocast("cpu", torch.bfloat16, enabled=halved):
            correction, widening, state = network(stepped, latest, state)
        squared, pinball = losses(correction, widening, residual, weight)
        network.zero_grad()
        (squared + BOUND_WEIGHT * pinball).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = PEAK_RATE * min(step / WARM_UP, 1 - step / steps)
            optimiser.step()
        recent.append(squared.item())
        if step % math.ceil(steps / 20) == 0:
            report(step, float(np.mean(recent)))
            recent.clear()
