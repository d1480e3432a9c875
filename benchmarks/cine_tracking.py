"""The tracker of `forebreath track` on synthetic liver cines, beside template matching with scikit-image.

The cines (tests/support/cine.py) have 6 frames a second, 1.8 mm pixels and up to 30 mm of motion, with deformation,
pulsing vessels, motion through the slice, dark bands and washed-out first frames. Four are drawn. Six boxes of 30 to
80 mm are followed in each; two more, which a still band crosses, are scored apart. The error is the distance from the
true place of the tissue at the box's centre. scikit-image gets the same band-pass, the same search region round its
last match and a parabolic peak, with the first frame's template. Times are for matching alone.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from pathlib import Path

import numpy as np
from skimage.feature import match_template
from skimage.filters import difference_of_gaussians

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from forebreath_adapters.mri import tracker
from support.cine import PIXEL_MM, LiverCine

FRAMES = 120
BOXES = {  # Row, column and size in mm.
    "clear of bands": [(50, 64, 50), (75, 50, 30), (80, 75, 45), (95, 60, 36), (85, 64, 80), (70, 90, 36)],
    "on a band": [(105, 45, 50), (110, 85, 30)],
}


def ours(frames, times, pixel, size):
    follower = tracker.Tracker(frames[0], pixel, size, np.full(2, PIXEL_MM), tracker.LEARNED_FRAMES)
    return [
        match.pixel if (match := follower.find(*pair)) else [np.nan] * 2 for pair in zip(frames, times, strict=True)
    ]


def scikit_image(frames, times, pixel, size):
    half, reach, margin = round(size / PIXEL_MM / 2), round(tracker.SEARCH_MM / PIXEL_MM), 14

    def patch(frame, centre, extent):
        rows, columns = (np.arange(c - extent - margin, c + extent + margin + 1) for c in centre)
        root = np.sqrt(frame.take(rows, 0, mode="clip").take(columns, 1, mode="clip"), dtype=float)
        band = difference_of_gaussians(root, tracker.FINE_MM / PIXEL_MM, tracker.COARSE_MM / PIXEL_MM, truncate=2.5)
        return band[margin:-margin, margin:-margin]

    template, last, found = patch(frames[0], pixel, half), np.array(pixel), []
    for frame in frames:
        scores = match_template(patch(frame, last, half + reach), template)
        row, column = np.add(np.unravel_index(np.argmax(scores[1:-1, 1:-1]), (2 * reach - 1,) * 2), 1)
        peak = tracker.summit(scores[row - 1 : row + 2, column - 1 : column + 2])
        last = last + np.array([row, column]) - reach
        found.append(last + (peak[0] if peak else 0))
    return found


def main():
    cines = [LiverCine(FRAMES, seed=seed) for seed in range(10, 14)]
    series = [(cine, [cine.frame(index) for index in range(FRAMES)]) for cine in cines]
    print("boxes           tracker       median RMSE mm  frames over 5 mm off  withheld  ms a frame")
    for kind, boxes in BOXES.items():
        for method in (ours, scikit_image):
            errors, started = [], time.process_time()
            for cine, frames in series:
                for *pixel, size in boxes:
                    errors.append(np.linalg.norm(method(frames, cine.t, pixel, size) - cine.follow(pixel), axis=1))
            each, errors = 1000 * (time.process_time() - started) / np.size(errors), PIXEL_MM * np.array(errors)
            rmse = np.median(np.sqrt(np.nanmean(errors**2, axis=1)))
            print(
                f"{kind:16}{method.__name__:14}{rmse:14.2f}{np.mean(errors > 5):22.1%}"
                f"{np.isnan(errors).mean():10.1%}{each:12.2f}"
            )


if __name__ == "__main__":
    main()
