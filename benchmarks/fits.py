"""fit_model on public sequences, beside the best likelihood that a peer reached.

python benchmarks/fits.py DATA

DATA holds sequences/biofam.csv.gz and sequences/msnbc323.csv.gz, with the columns id, step and
state. They are from the R packages TraMineR and ClickClust.
"""

import sys
import time
from pathlib import Path

import numpy as np

import fastlmdp as fl

# Of Nestimate 0.8.4 on biofam, and of ClickClust 1.1.6 on msnbc323, by the number of contexts.
PEERS = {"biofam": {3: -12_356.4, 5: -12_341.7}, "msnbc323": {3: -54_140.0, 5: -53_136.3}}

for data in map(Path, sys.argv[1:]):
    for name, peers in PEERS.items():
        log = fl.read_episodes(data / f"sequences/{name}.csv.gz", order="step", state="state")
        fl.fit_model(log[:20], contexts=2)  # loads the kernels
        for contexts, peer in peers.items():
            gains, seconds = [], []
            for seed in range(5):
                started = time.perf_counter()
                fit = fl.fit_model(log, contexts=contexts, smoothing=0, seed=seed)
                seconds.append(time.perf_counter() - started)
                gains.append(round(fit.report.log_likelihood - peer, 1))
            print(f"{name}, {contexts} contexts: {gains} nats over the peer, {max(seconds):.2f} s")
        half = np.random.default_rng(0).permutation(len(log)) < len(log) // 2
        held_out = sum(
            fl.log_likelihood(fl.fit_model(log[rows], contexts=3), log[~rows])[0]
            for rows in (half, ~half)
        )
        started = time.perf_counter()
        chosen = fl.fit_model(log).contexts
        print(
            f"{name}, defaults: {held_out:,.0f} held out with 3 contexts; "
            f"it chooses {chosen} in {time.perf_counter() - started:.2f} s"
        )
