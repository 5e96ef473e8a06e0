"""Section 5.2, directly: replay each run, and add up its regret by the kind of symbol."""

import numpy as np
from common import FIGURES, RESULTS, rows

import fastlmdp as fl

KINDS = {
    "shared symbols": slice(0, 16),
    "private symbols": slice(16, 32),
    "hard symbol": slice(32, 33),
}

folder, table = RESULTS / "who-pays", rows("who-pays")
episodes = np.unique(table["episode"])
with fl.paper_figure(FIGURES / "who-pays", columns=2, panels=2, height=2.1) as figure:
    for panel, probe in enumerate((True, False)):
        stories = [fl.replay(folder, one) for one in table[table.probe == probe].run_id.unique()]
        assert all(story.faithful for story in stories)
        regrets = np.mean([story.symbols["regret"] for story in stories], axis=0).reshape(-1, 33)
        print(f"probe = {probe}: mean regret {regrets[-1].sum():,.0f}")
        for name, symbols in KINDS.items():
            own = regrets[:, symbols].sum(axis=1)
            print(f"  {name}: its share by decade is {(own / regrets.sum(axis=1))[::4].round(2)}")
            if own.any():
                figure.curve(panel, name, episodes, np.where(own > 1e-3, own, np.nan))
        title = "with probes" if probe else "without probes"
        figure.axes[panel].set(title=title, xlabel="episodes $K$", ylabel="mean regret")
    figure.axes[1].sharey(figure.axes[0])
    figure.axes[0].autoscale()
