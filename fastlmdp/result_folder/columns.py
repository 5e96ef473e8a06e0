"""The columns of results, with their Arrow types. docs/results.md says what each means."""

from collections.abc import Collection

LABELS = {"run_id": "string", "learner": "string", "seed": "int64", "truth": "int64"}

# What a run measures at each checkpoint. These names are reserved, and later ones give way.
_FIRST_MEASURES = {
    "regret": "double",
    "blind_regret": "double",
    "confidence_size": "int64",
    "truth_in_set": "bool",
    "estimate": "int64",
    "bonus": "double",
    "stopped_at": "int64",
}
# A new measure is added here. Rows that were stored before it have nulls.
MEASURES = _FIRST_MEASURES | dict.fromkeys(["optimum_gap", "regret_error", "policy_gap"], "double")
PER_DECADE = 4  # checkpoints, unless a spec asks for more
SIZES = ("models", "contexts", "states", "actions", "horizon", "symbols")  # of every instance
TOTAL = "total_episodes"  # the K of a run, where a sweep has several
STREAM = "stream"  # the key of a run's random numbers

RESERVED = (*LABELS, "episode", *_FIRST_MEASURES)  # no parameter may have one of these names


def measure_index(name: str) -> int:
    return list(MEASURES).index(name)


def free_name(name: str, taken: Collection[str]) -> str:
    """One of our names gives way to a user's, by gaining underscores. SQL ignores letter case."""
    lowered = {one.lower() for one in taken}
    while name.lower() in lowered:
        name += "_"
    return name


def checkpoint_columns(parameters: Collection[str], logs: Collection[str] = ()) -> dict[str, str]:
    """The type of each column: episode, measures, logs. Their names give way to `parameters`."""
    kinds = {"episode": "int64"} | MEASURES | dict.fromkeys(logs, "double")
    return {
        name if name in RESERVED else free_name(name, parameters): kinds[name] for name in kinds
    }
