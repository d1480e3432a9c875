"""Breathing-motion prediction for MRI-guided robots. `Predictor` is the engine with no sockets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forebreath.api import Estimate, Predictor
    from forebreath_client.errors import InputError

__all__ = ["Estimate", "InputError", "Predictor"]


def __getattr__(name: str) -> Any:
    # Imported on first use, since numba takes longer to load than a whole `forebreath status` may.
    if name in __all__:
        return getattr(import_module("forebreath.api"), name)
    raise AttributeError(f"module 'forebreath' has no attribute {name!r}")
