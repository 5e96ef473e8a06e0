"""An earlier version, to measure beside this one. BASELINE names its commit or its checkout."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
BASELINE = os.environ.get("BASELINE", "428f29b")


def baseline_environment(scratch: Path) -> dict[str, str]:
    """In which `python -P` imports that version."""
    checkout = Path(BASELINE)
    if not checkout.is_dir():
        checkout = scratch / "baseline"
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, checkout], check=True)
        subprocess.run(["git", "-C", checkout, "checkout", "--quiet", BASELINE], check=True)
    return os.environ | {"PYTHONPATH": str(checkout.resolve())}
