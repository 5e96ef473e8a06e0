"""The time of one instance's lower bound, at all checkpoints to 1e12. Its plans are included."""

import sys
import time
from pathlib import Path

import fastlmdp as fl

sys.path.append(str(Path(__file__).parents[1] / "analysis"))

if __name__ == "__main__":
    from clinics import priced
    from games import game

    fl.lower_bound(fl.hard_family(8), 10)  # loads the kernels
    for name, models in [
        ("the label-efficient game", game(gap=0.001)),
        ("the priced clinic", priced(0.001)),
        ("the random family", fl.random_family(spread=0.01)),
        *(("the hard family", fl.hard_family(16, 2, count, 0.01)) for count in (4, 8)),
    ]:
        started = time.perf_counter()
        fl.lower_bound(models, 1e12)
        print(f"{name}, {len(models):,} models: {time.perf_counter() - started:.3f} s")
