"""The corrector as PyTorch trains it. `forebreath.estimation.corrector` runs the same sums with no framework."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forebreath.estimation.features import FEATURES
from forebreath.estimation.layout import KNOTS

MEMORY = 128
HIDDEN = 96

State = tuple[Tensor, Tensor]


class Network(nn.Module):
    """An LSTM that steps about ten times a second, and a head that reads it and the latest features."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTM(FEATURES, MEMORY)
        self.first = nn.Linear(MEMORY + FEATURES, HIDDEN)
        self.second = nn.Linear(HIDDEN, HIDDEN)
        self.last = nn.Linear(HIDDEN, 2 * KNOTS)
        with torch.no_grad():
            self.last.weight *= 0.1
            # Cells start with memories from a step to several breaths long (Tallec and Ollivier's chrono start).
            forget = torch.linspace(0, 4.5, MEMORY)
            self.memory.bias_hh_l0[:MEMORY] = -forget
            self.memory.bias_hh_l0[MEMORY : 2 * MEMORY] = forget

    def forward(self, stepped: Tensor, latest: Tensor, state: State | None = None) -> tuple[Tensor, Tensor, State]:
        """The correction and the log widening at each knot, for inputs of shape (steps, lanes, features)."""
        memory, after = self.memory(stepped, state)
        hidden = self.first(torch.cat([memory, latest], dim=-1)).relu()
        correction, widening = self.last(hidden + self.second(hidden).relu()).float().chunk(2, dim=-1)
        return correction, widening, after

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        """Each layer as one matrix of (inputs + 1, outputs), with the bias in its last row."""
        memory = self.memory
        layers = {
            "memory": (torch.cat([memory.weight_hh_l0, memory.weight_ih_l0], 1), memory.bias_ih_l0 + memory.bias_hh_l0),
            "first": (self.first.weight, self.first.bias),
            "second": (self.second.weight, self.second.bias),
            "last": (self.last.weight, self.last.bias),
        }
        return {name: torch.vstack([weight.T, bias]).detach().numpy() for name, (weight, bias) in layers.items()}
