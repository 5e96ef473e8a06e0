"""Q-learning on (symbol, step, state), beside the best policy that looks at no more than those."""

import itertools

import numpy as np
from clinics import tested
from common import RESULTS, columns
from scipy import stats

import fastlmdp as fl

table = fl.read_results(RESULTS / "memoryless")
episodes = np.max(table["episode"])
for accuracy in np.unique(table["accuracy"]):
    model = tested(accuracy)[0]
    tables = np.reshape(list(itertools.product(range(2), repeat=6)), (-1, 2, 3, 1))
    best = max(fl.evaluate(model, fl.by_symbol(actions)) for actions in tables)
    loss = episodes * max(fl.plan(model, informed=True).value - best, 0)
    print(f"accuracy {accuracy}: the best memoryless policy loses {loss:,.0f}")
    for learner in np.unique(table["learner"]):
        regrets = columns(table, accuracy=accuracy, learner=learner, episode=episodes)["regret"]
        print(f"  {learner}: {regrets.mean():,.1f} ± {stats.sem(regrets):,.1f}")
