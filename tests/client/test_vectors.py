import pytest

from forebreath_client import wire
from forebreath_client.setpoint import judge
from forebreath_client.validation import parse_prediction
from support.vectors import UNREADABLE, VECTORS


@pytest.mark.parametrize("vector", VECTORS.values(), ids=VECTORS)
def test_the_python_client_gives_the_right_answer(vector):
    try:
        verdict = judge(parse_prediction(b"prediction/liver/", vector.payload), *vector.question())
    except wire.Malformed:
        verdict = UNREADABLE
    if vector.why:
        assert isinstance(verdict, str)
        assert vector.why in verdict
    else:
        assert [*verdict.position, *verdict.velocity, verdict.bound] == pytest.approx(vector.answer(), abs=1e-9)
        assert (verdict.frame, verdict.run, verdict.epoch) == (vector.frame, "first", 3)
