from itertools import takewhile

import numpy as np
import pytest

from forebreath_client.errors import InputError
from forebreath_sim.playback import looped, play, target_motion
from forebreath_sim.streams import FAST, SLOW, StreamSpec, parse_stream, sample_streams
from forebreath_sim.waveform import Waveform

OMEGA = np.pi / 2
T = np.arange(0, 400.01, 0.02)
SINE = Waveform("sine", T, 50 + 10 * np.sin(OMEGA * T)[:, None])


def test_a_window_gain_and_offset_act_as_their_closed_form():
    samples = sample_streams(SINE, [StreamSpec("s", 0.5, window=0.5, latency=0.1, gain=0.8, offset=2)])
    blur = np.sinc(OMEGA * 0.25 / np.pi)
    np.testing.assert_allclose(samples.position[:, 0], 52 + 8 * blur * np.sin(OMEGA * samples.t), atol=0.01)
    np.testing.assert_allclose(samples.arrival - samples.t, 0.35)
    assert samples.t[0] == 0.25


def test_noise_jitter_and_dropouts_have_the_stated_sizes():
    samples = sample_streams(SINE, [StreamSpec("s", 0.02, noise=1.5, jitter=0.03, dropout=0.25)], seed=3)
    assert np.std(samples.position - SINE.at(samples.t)) == pytest.approx(1.5, rel=0.03)
    assert np.mean(samples.arrival - samples.t) == pytest.approx(0.03, rel=0.03)
    assert len(samples.t) == pytest.approx(15000, rel=0.02)
    assert (np.diff(samples.arrival) >= 0).all()


def test_endless_play_loses_and_repeats_nothing_between_batches():
    specs = [parse_stream("fast:jitter=0.2"), SLOW]
    messages = list(takewhile(lambda m: m.arrival < 1060, play(target_motion(SINE), specs, 0, origin=1000)))
    assert (np.diff([message.arrival for message in messages]) >= 0).all()
    for spec in (FAST, SLOW):
        stamps = sorted(m.t - 1000 for m in messages if m.stream == spec.name and m.t < 1055)
        np.testing.assert_allclose(stamps, np.arange(spec.window / 2, 55, spec.period))


@pytest.mark.parametrize("seconds", [9, 21, 30.7])
def test_a_loop_has_no_jump_though_the_recording_drifts_and_ends_in_mid_breath(seconds):
    t = T[: round(seconds * 50)]
    waveform = Waveform("w", t, (10 * np.sin(OMEGA * t) + 0.2 * t)[:, None])
    positions = looped(waveform)(np.arange(0, 100, 0.01))[:, 0]
    assert np.abs(np.diff(positions)).max() / 0.01 < 1.3 * 10 * OMEGA
    assert np.abs(np.diff(positions, 2)).max() / 0.01**2 < 1.5 * 10 * OMEGA**2
    np.testing.assert_allclose(positions[:400:2], waveform.positions[:200, 0], atol=1e-9)
    assert np.ptp(positions[-800:]) > 18


@pytest.mark.parametrize("text", ["cine", "fast:noise=-1", "fast:noise=nan", "fast:nosie=1", "fast:noise=x"])
def test_a_wrong_stream_is_named(text):
    with pytest.raises(InputError, match=text[:4]):
        parse_stream(text)
