"""The error that every package raises for a user's mistake."""


class InputError(ValueError):
    """Bad input or settings. The message is one line: what was wrong, where, and what to do about it."""
