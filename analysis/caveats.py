"""Two ways in which `rates` flatters or burdens a learner: its β, and its choice of seeds."""

import numpy as np
from common import fits, slope

blind = {"metric": "blind_regret", "only": {"learner": "omle-blind"}}
(own,), (frozen,) = (fits(sweep, **blind) for sweep in ("own-runs", "rates"))
episodes = own["episodes"]
betas = np.log(episodes * 33 / 0.05)
for name, fit in [("runs of their own", own), ("checkpoints", frozen)]:
    at = np.searchsorted(fit["episodes"], episodes)
    curve, ends = fit["curve"][at], (fit[key] for key in ("exponent", "low", "high"))
    # The exponent's interval, carried over to the power of β that would explain what is above 1/2.
    powers = (np.array([fit["exponent"], fit["low"], fit["high"]]) - 0.5) / slope(episodes, betas)
    print(
        f"blind OMLE, {name}: exponent {'{:.3f} ({:.3f} to {:.3f})'.format(*ends)}, "
        f"{curve[0]:.4g} at K = {episodes[0]:.0e}; regret / √K grows like β^{powers.round(2)}"
    )

committing = {"only": {"learner": "explore-commit"}}
(usual,) = fits("rates", **committing)
for count in (usual["seeds"] // 4, usual["seeds"] // 2):
    (same,) = fits("rates", only=committing["only"] | {"seed": list(range(count))})
    (apart,) = fits("rates", tune_seeds=count, **committing)
    ratio = np.mean((same["curve"] / apart["curve"])[same["episodes"] >= same["window"][0]])
    print(
        f"explore-commit, chosen on {count} seeds: they score it {ratio:.3f} times as high as the "
        f"others do; exponents {same['exponent']:.3f} and {apart['exponent']:.3f} "
        f"({apart['low']:.3f} to {apart['high']:.3f})"
    )
