"""Turns the frames of a message into a checked measurement or prediction, or says what is wrong with them."""

from itertools import pairwise

from pydantic import TypeAdapter, ValidationError

from forebreath_client import wire
from forebreath_client.errors import InputError
from forebreath_client.messages import MAX_NAME_LENGTH, Measurement, Name, Prediction

# The validators themselves: `TypeAdapter.validate_python` takes as long again to pass on its options.
validate_measurement = TypeAdapter(Measurement).validator.validate_python
_prediction = TypeAdapter(Prediction).validator.validate_python
_name = TypeAdapter(Name).validator.validate_python


def describe(error: ValidationError) -> str:
    """The first fault in one line, with the field's name and without its value."""
    fault = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))
    text = fault["msg"].removeprefix("Value error, ")
    text = text[0].lower() + text[1:]
    return f"{place}: {text}" if place else text


def check_name(name: str, what: str) -> None:
    try:
        _name(name)
    except ValidationError:
        raise InputError(
            f"the {what} {name!r} must be 1 to {MAX_NAME_LENGTH} characters, with no slash or control character"
        ) from None


def parse_measurement(topic: bytes, payload: bytes) -> Measurement:
    """Raises `wire.Malformed`."""
    try:
        measurement: Measurement = validate_measurement(wire.decode(payload))
    except ValidationError as error:
        raise wire.Malformed(describe(error)) from None
    if topic != wire.track_topic(measurement["target"]):
        raise wire.Malformed("the topic must be track/<target>/, with the message's own target and the last slash")
    return measurement


def parse_prediction(topic: bytes, payload: bytes) -> Prediction:
    """Raises `wire.Malformed`, also for a version or a status that this client does not know."""
    try:
        prediction: Prediction = _prediction(wire.decode(payload))
    except ValidationError as error:
        raise wire.Malformed(describe(error)) from None
    if topic != wire.prediction_topic(prediction["target"]):
        raise wire.Malformed("the topic names another target than the message")
    path = prediction["path"]
    if not len(path["t"]) == len(path["position"]) == len(path["velocity"]) == len(path["bound"]):
        raise wire.Malformed("path: the lists differ in length")
    if any(later <= earlier for earlier, later in pairwise(path["t"])):
        raise wire.Malformed("path.t: the times do not increase")
    return prediction
