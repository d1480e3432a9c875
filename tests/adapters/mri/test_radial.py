import subprocess

import numpy as np
import pytest
from scipy import ndimage

from forebreath_adapters.mri.radial import PriorReconstructor, Reconstructor, Spoke, density_weights
from forebreath_sim.kspace.scan import SimulatedScan
from support.mri import STILL
from support.programs import require


def spokes_of(**options):
    """The simulator's trajectory is in cycles per pixel of 2.5 mm."""
    return [Spoke(t, spoke.traj / 2.5, spoke.data) for t, spoke in SimulatedScan(STILL, 0.9, **options).spokes()]


@pytest.fixture(scope="module")
def spokes():
    return spokes_of()


def write_cfl(path, array):
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
    path.with_suffix(".cfl").write_bytes(array.astype(np.complex64).tobytes("F"))


def difference(image, expected):
    return np.linalg.norm(image - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("count", "matrix", "size"), [(147, 160, 160), (21, 64, 128)])
def test_the_image_agrees_with_bart(spokes, tmp_path, count, matrix, size):
    bart, kept = require("bart"), slice(160 - matrix, 161 + matrix)
    k = np.stack([spoke.k[kept] for spoke in spokes[:count]])
    data = np.stack([spoke.data[:, kept] for spoke in spokes[:count]]) * density_weights(k)[:, None]
    write_cfl(tmp_path / "k", np.pad(400 * k.T, ((0, 1), (0, 0), (0, 0))))
    write_cfl(tmp_path / "data", data.transpose(2, 0, 1)[None])
    for command in (f"nufft -a -d {size}:{size}:1 k data coils", "rss 8 coils image"):
        subprocess.run([bart, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    # BART's first index is the read direction and runs fastest, and its transform is unitary.
    expected = size * np.abs(np.fromfile(tmp_path / "image.cfl", np.complex64)).reshape(size, size)

    image = Reconstructor(400, matrix, size, 8)(spokes[:count])
    assert difference(image, expected) < 0.02
    assert min(difference(wrong, expected) for wrong in (image.T, image[::-1], image[:, ::-1])) > 0.2


def test_the_weights_tile_the_disc(spokes):
    weights = density_weights(np.stack([spoke.k[1:] for spoke in spokes[:21]]))
    assert weights.sum() == pytest.approx(np.pi * (159.5 / 800) ** 2, rel=1e-3)


def test_the_liver_has_the_phantoms_brightness_and_the_stated_snr(spokes):
    reconstruct, liver = Reconstructor(400, 160, 160, 8), np.s_[76:88, 58:74]
    noisy, clean = reconstruct(spokes[:147]), reconstruct(spokes_of(snr=np.inf)[:147])
    assert clean[80, 74] == pytest.approx(0.6, rel=0.08)
    assert 0.6 / np.std(noisy[liver] - clean[liver]) == pytest.approx(20, rel=0.15)


def test_the_prior_removes_the_streaks_of_what_is_still():
    spokes, with_prior = spokes_of(snr=np.inf), PriorReconstructor(400, 64, 128, 8)
    for first in range(0, 14 * 21, 21):
        image = with_prior(frame := spokes[first : first + 21])
        with_prior.update_prior()
    plain = Reconstructor(400, 64, 128, 8)
    body = ndimage.binary_fill_holes(plain(spokes) > 0.5)
    assert difference(image[body], plain(spokes)[body]) < difference(plain(frame)[body], plain(spokes)[body]) / 3


def test_frames_that_all_have_the_same_angles_get_no_prior(spokes):
    with_prior = PriorReconstructor(400, 64, 128, 8)
    for _ in range(14):
        image = with_prior(spokes[:21])
        with_prior.update_prior()
    assert difference(image, Reconstructor(400, 64, 128, 8)(spokes[:21])) < 0.05  # With one, it is 0.5.
