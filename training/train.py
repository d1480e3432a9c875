"""Retrains the learned corrector on synthetic breathing, and writes the weights that ship in the wheel.

    python training/train.py [--subjects N] [--steps N] [--out FILE]

It needs the `train` dependency group. No recording is read.
"""

import argparse
import multiprocessing
import os
from pathlib import Path

SUBJECTS = 7000
STEPS = 24_000


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads: the subjects run in processes of their own.
    import numpy as np
    import torch
    from descent import descend
    from examples import examples_of
    from network import Network
    from rich.progress import track

    from forebreath.estimation.corrector import WEIGHTS

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--subjects", type=int, default=SUBJECTS, help="synthetic subjects, each under one scanner")
    parser.add_argument("--steps", type=int, default=STEPS, help="of gradient descent")
    parser.add_argument("--out", type=Path, default=Path(str(WEIGHTS)))
    options = parser.parse_args()

    with multiprocessing.get_context("spawn").Pool() as pool:
        subjects = track(pool.imap(examples_of, range(options.subjects), 10), "Filtering", total=options.subjects)
        examples = [example for axes in subjects for example in axes]
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = Network()
    descend(network, examples, options.steps, lambda step, loss: print(f"step {step}: loss {loss:.4f}", flush=True))
    np.savez(options.out, allow_pickle=False, **network.arrays())
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
