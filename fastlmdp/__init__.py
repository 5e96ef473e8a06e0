"""A compiled sweep engine for latent MDPs with prospective side information.

Public names load on first use, so that the command line starts without Numba.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": ["InputError", "TooLargeError"],
    "model.lmdp": ["LMDP"],
    "model.model_class": ["ModelClass"],
    "model.planning": ["plan", "evaluate"],
    "model.episodes": ["Episodes", "sample"],
    "model.inference": ["beliefs", "log_likelihood"],
    "model.bonus": ["bonus_value"],
    "model.revealing": ["revealing_alpha", "revealing_alpha_bounds"],
    "model.operators": ["psr_operators"],
    "model.divergence": ["kl_divergence", "total_variation"],
    "model.files": ["load_model", "save_model"],
    "model.environment": ["make_env"],
    "families.hard": ["hard_family"],
    "families.random": ["random_family"],
    "learners.learn": ["learn"],
    "learners.explore_commit": ["paper_constants"],
    "sweep.session": ["run_sweep"],
    "sweep.results": ["read_results"],
    "rates.fit": ["fit_rates"],
    "rates.bounds": ["hard_lower_bound", "theorem_bounds"],
    "rates.style": ["paper_figure"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
