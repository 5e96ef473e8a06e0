"""Flipped bits in parts, and in the cache of compiled code."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from helpers import ROOT, small_spec

import fastlmdp as fl
from fastlmdp.result_folder.parts import DamagedPart
from fastlmdp.result_folder.reading import open_results


def unnoticed_changes(folder, bits):
    (part,), read_part = (folder / "runs").iterdir(), open_results(folder).read_part
    data, whole, changed = part.read_bytes(), read_part(part), []
    for bit in bits(data):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        part.write_bytes(flipped)
        try:
            if not read_part(part).equals(whole):
                changed.append(bit)
        except DamagedPart:
            pass
    return changed


def test_a_flip_in_any_byte_of_a_new_part_is_noticed_or_harmless(tmp_path):
    spec = small_spec(seeds=1, episodes=10, instance={"family": "hard", "contexts": 8})
    fl.run_sweep(spec | {"learner": spec["learner"][:1]}, tmp_path)
    assert unnoticed_changes(tmp_path, lambda data: [8 * i + i % 8 for i in range(len(data))]) == []


def test_a_flip_in_an_old_parts_column_names_is_noticed_or_harmless(tmp_path):
    def in_names(data):
        for name in (b"epsilon", b"stop", b"regret", b"batch"):
            start = 0
            while (start := data.find(name, start + 1)) > 0:
                yield from range(8 * start, 8 * (start + 3))

    old = shutil.copytree(ROOT / "tests/fixtures/results-v1", tmp_path / "old")
    assert unnoticed_changes(old, in_names) == []


def test_a_damaged_cache_is_compiled_again_and_unused_ones_are_removed(tmp_path):
    code = "import fastlmdp as fl; print(fl.evaluate(fl.hard_family(8)[0], [[2] * 6] * 3))"

    def value():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip()

    assert value() == "0.125"
    ours, long_ago = set(tmp_path.iterdir()), (time.time() - 40 * 86_400,) * 2
    old, recent, foreign = (
        tmp_path / name for name in (f"kernels-{0:016}", f"kernels-{1:016}", "theirs")
    )
    for folder in (old, recent, foreign):
        folder.mkdir()
    for folder in (old, foreign):
        os.utime(folder, long_ago)
    for pattern in ("*.nbc", "*.nbi"):
        files = list(tmp_path.rglob(pattern))
        for file in files:
            data = file.read_bytes()
            third = len(data) // 3
            file.write_bytes(data[:third] + bytes(third) + data[2 * third :])
        assert files and value() == "0.125"
    assert set(tmp_path.iterdir()) == ours | {recent, foreign}


@pytest.mark.parametrize("learners", [1, 2])
def test_reading_sorts_runs_as_a_sort_of_all_rows_does(tmp_path, learners):
    for seeds in (2, 5):
        fl.run_sweep(small_spec(seeds=seeds, learner=small_spec()["learner"][:learners]), tmp_path)
    table = fl.read_results(tmp_path)
    keys = ["learner", *sorted(open_results(tmp_path).manifest["parameters"]), "seed", "episode"]
    assert table.equals(table.sort_by([(key, "ascending") for key in keys]))
