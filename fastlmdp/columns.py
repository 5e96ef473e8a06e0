"""The columns of results, with their Arrow types. docs/results.md says what each means."""

from collections.abc import Collection

LABELS = {"run_id": "string", "learner": "string", "seed": "int64", "truth": "int64"}

# What a run measures at each checkpoint. Every stored part has these.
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
MEASURES = _FIRST_MEASURES | {"optimum_gap": "double", "regret_error": "double"}

RESERVED = (*LABELS, "episode", *_FIRST_MEASURES)  # no parameter may have one of these names


def measure_index(name: str) -> int:
    return list(MEASURES).index(name)


def measure_column(name: str, parameters: Collection[str]) -> str:
    """A measure that a parameter's name hides gets an underscore."""
    hidden = name not in RESERVED and name in map(str.lower, parameters)
    return name + "_" * hidden


def checkpoint_columns(parameters: Collection[str]) -> dict[str, str]:
    """The episode, then the measures."""
    measures = {measure_column(name, parameters): kind for name, kind in MEASURES.items()}
    return {"episode": "int64"} | measures
