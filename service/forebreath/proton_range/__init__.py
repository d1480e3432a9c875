"""Proton range verification: a spot's range shift, from the depth profiles of its neutrons and prompt gamma rays."""

from forebreath.proton_range.model import Estimate, Model, fit
from forebreath.proton_range.profiles import Profiles, RangeError

__all__ = ["Estimate", "Model", "Profiles", "RangeError", "fit"]
