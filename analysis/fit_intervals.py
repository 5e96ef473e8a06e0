"""How often the 95% interval from `resampled` covers the hint's true worth, on made-up logs."""

import numpy as np
from clinics import clinic

import fastlmdp as fl

LOGS = 200


def worth(model: fl.LMDP) -> float:
    return fl.plan(model, informed=True).value - fl.plan(model, informed=False).value


truth = clinic(0.3)[0]
for patients in (500, 5000):
    uniform, covered = np.full((3, 1, truth.actions), 1 / truth.actions), 0
    for seed in range(LOGS):
        log = fl.sample(truth, uniform, patients, seed=seed)
        models = fl.fit_model(log).resampled(200)  # as in the tutorial
        low, high = np.quantile(list(map(worth, models)), [0.025, 0.975])
        covered += low <= worth(truth) <= high
    print(f"{patients:,} patients: {covered} of {LOGS} intervals cover")
