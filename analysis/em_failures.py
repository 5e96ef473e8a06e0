"""Where EM's cold starts fall short of the truth's likelihood, from uniformly random play."""

import numpy as np

import fastlmdp as fl

for name, truth, episodes, sizes in [
    ("bernoulli, strength 0", fl.bernoulli_family(models=1, strength=0)[0], 20_000, [7]),
    ("bernoulli, strength 0.5", fl.bernoulli_family(models=1)[0], 20_000, [7]),
    ("hard, 8 contexts", fl.hard_family(contexts=8, epsilon=0.5)[1], 10**8, [8, 12]),
]:
    uniform = np.full((truth.horizon, truth.states, truth.actions), 1 / truth.actions)
    played = fl.sample(truth, uniform, episodes, seed=0, batched=True)
    for contexts in sizes:
        models = [
            fl.fit_model(played, like=truth, contexts=contexts, restarts=1, seed=seed)
            for seed in range(10)
        ]
        gains = np.sort(fl.log_likelihood(models, played) - fl.log_likelihood(truth, played))
        print(f"{name}, fitting {contexts}: nats above the truth {gains.round().tolist()}")
