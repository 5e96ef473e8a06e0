"""How much memory this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

CONTROL_GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_limit() -> int:
    """In bytes. A container or a Slurm job has less than its machine."""
    return min([psutil.virtual_memory().total, *_of_control_groups(), *_of_slurm()])


def _of_control_groups() -> Iterator[int]:
    """The limit may stand on any group around ours, in either version of Linux's layout."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        own = PurePosixPath(line.split(":", 2)[2].lstrip("/"))
        for group in [own, *own.parents]:
            for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # it is absent, or says "max"
                    yield int((CONTROL_GROUPS / file).read_text())


def _of_slurm() -> Iterator[int]:
    """Some clusters enforce a job's limit without control groups. 0 means the whole node."""
    per_node, per_core, cores = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdigit() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if megabytes := per_node or per_core * cores:
        yield megabytes << 20
