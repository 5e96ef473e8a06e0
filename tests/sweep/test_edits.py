"""After an edit, a folder holds the rows of a fresh one, and no other run is done again."""

import shutil
import sys

import numpy as np
import pyarrow.compute as pc
import pytest
from helpers import INPUTS, before_the_first_save, cli, run_command, small_spec

import fastlmdp as fl
from fastlmdp.model.fingerprint import are_alike, fingerprint
from fastlmdp.plugins.code_digest import code_of
from fastlmdp.specs import files as spec_files
from fastlmdp.specs.spec import load_spec
from fastlmdp.sweep import session

FILES = {
    "edited_family.py": """
from pathlib import Path
import fastlmdp as fl
from edited_sizes import MODELS

def family(kind="near", spread=0.5):
    strength = float((Path(__file__).parent / "strength.txt").read_text())
    if kind == "far":
        return fl.random_family(models=3, spread=1.0)
    return fl.random_family(models=MODELS, spread=spread, strength=strength)
""",
    "edited_sizes.py": "MODELS = 4\n",
    "strength.txt": "0.5",
    "edited_learner.py": '''
class Fixed:
    """Plays one plan."""

    def __init__(self, knowledge, shift=0, prior="prior.txt"):
        from edited_helpers.choice import FIRST
        self.number = FIRST + shift

    def propose(self):
        return self.number
''',
    "prior.txt": "flat",
    "edited_helpers/__init__.py": "",
    "edited_helpers/choice.py": "FIRST = 0\n",
}
SPEC = {
    "episodes": 100,
    "seeds": 2,
    "instance": {"family": "edited_family:family", "kind": ["near", "far"]},
    "learner": [{"name": "edited_learner:Fixed", "batch": 1}, {"name": "greedy", "batch": 1}],
}


class Project:
    def __init__(self, folder, monkeypatch):
        self.folder, self.out, self.performed = folder, folder / "out", 0
        for name, text in FILES.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        monkeypatch.chdir(folder)
        monkeypatch.setattr(sys, "path", [*sys.path])
        monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def run(self, keep=False, shard=(1, 1), jobs=1, out=None, **changes):
        """Gives the rows, and notes how many runs were done for them."""
        own = session.Session(load_spec(SPEC | changes), out or self.out, shard, False, keep)
        own.run(jobs, None, False)
        self.performed = own.finished
        return fl.read_results(out or self.out)

    def fresh(self, **options):
        shutil.rmtree(self.folder / "fresh", ignore_errors=True)
        return self.run(out=self.folder / "fresh", **options)


@pytest.fixture
def project(tmp_path, monkeypatch):
    yield Project(tmp_path, monkeypatch)
    for name in [one for one in sys.modules if one.startswith("edited_")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "old", "new", "repeated", "named"),
    [
        ("edited_family.py", "spread=1.0", "spread=0.9", 4, "edited_family was edited"),
        ("edited_family.py", "spread=0.5", "spread=0.2", 8, "the default of spread has changed"),
        ("edited_sizes.py", "4", "5", 4, "edited_sizes was edited"),
        ("strength.txt", "0.5", "0.6", 4, "edited_family:family gives other models"),
        ("edited_learner.py", "+ shift", "+ shift + 1", 4, "edited_learner was edited"),
        ("edited_learner.py", "shift=0", "shift=1", 4, "the default of shift has changed"),
        ("edited_learner.py", "shift=0", "shift=0, *, more=2", 4, "edited_learner was edited"),
        ("edited_helpers/choice.py", "0", "2", 4, "edited_helpers.choice was edited"),
        ("prior.txt", "flat", "peaked", 4, "prior.txt has changed"),
    ],
)
def test_an_edit_repeats_what_it_touches_and_undoing_it_repeats_nothing(
    project, capsys, file, old, new, repeated, named
):
    before = project.run()
    project.edit(file, old, new)
    after = project.run()
    (line,) = [one for one in capsys.readouterr().err.splitlines() if "set aside" in one]
    assert line.startswith(f"{repeated} runs") and named in line and project.performed == repeated
    assert after.equals(project.fresh()) and not after.equals(before)
    (project.folder / file).write_text(FILES[file])
    assert project.run().equals(before) and project.performed == 0
    project.edit(file, old, new)
    assert project.run().equals(after) and project.performed == 0


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("edited_learner.py", "    def propose", "    # Why.\n\n    def propose"),
        ("edited_learner.py", "Plays one plan", "It never learns"),
        ("edited_helpers/choice.py", "0", "(0)  # the first"),
        ("edited_family.py", "    if kind", "    unused = 1\n    if kind"),
        ("edited_family.py", "spread=0.5", "spread=0.5, batch=7"),
        ("strength.txt", "0.5", "0.5000000000000001"),
    ],
)
def test_an_edit_that_changes_no_law_repeats_nothing(project, file, old, new):
    before = project.run()
    project.edit(file, old, new)
    after = project.run()
    assert project.performed == 0 and not (project.out / "superseded").exists()
    assert after.select(["run_id", "regret"]).equals(before.select(["run_id", "regret"]))
    assert after.schema == project.fresh().schema


def test_keep_vouches_for_a_learners_edit_and_never_for_a_class(project):
    before = project.run()
    project.edit("edited_learner.py", "FIRST + shift", "shift + FIRST")
    for keep in (True, False):
        assert project.run(keep).equals(before) and project.performed == 0
    project.edit("edited_learner.py", "shift + FIRST", "FIRST + shift")
    assert project.run().equals(before) and project.performed == 0
    project.edit("edited_sizes.py", "4", "5")
    assert project.run(keep=True).equals(project.fresh())


def test_keep_brings_back_what_the_latest_edit_set_aside_and_nothing_older(project):
    nothing = (1, 10**7)
    before = project.run()
    project.edit("edited_learner.py", "FIRST + shift", "shift + FIRST")
    assert len(project.run(shard=nothing)) == len(before) / 2
    assert project.run(keep=True).equals(before) and project.performed == 0
    project.edit("edited_helpers/choice.py", "0", "1")
    project.run(shard=nothing)
    project.edit("edited_learner.py", "shift + FIRST", "0 + shift + FIRST")
    assert project.run(keep=True).equals(project.fresh())


def test_an_edit_is_no_excuse_for_dropping_runs(project):
    before = project.run()
    project.edit("edited_helpers/choice.py", "0", "1")
    with pytest.raises(fl.InputError, match="seeds is 2 in the results folder"):
        project.run(seeds=1)
    assert fl.read_results(project.out).equals(before)


def test_shards_and_processes_follow_an_edit(project):
    project.run()
    project.edit("edited_helpers/choice.py", "0", "1")
    project.edit("edited_sizes.py", "4", "5")
    done = [(project.run(shard=(i, 2), jobs=i), project.performed) for i in (1, 2)]
    assert [count for _, count in done] == [3, 3] and done[1][0].equals(project.fresh())


def test_a_constant_that_a_script_has_set_counts_and_reaches_the_workers(project):
    project.edit("edited_helpers/choice.py", "0", "{'plan': 0}")
    project.edit("edited_learner.py", "FIRST +", "FIRST['plan'] +")
    project.run()
    import edited_helpers.choice

    edited_helpers.choice.FIRST["plan"] = 2
    rows = project.run(jobs=2)
    assert project.performed == 4
    project.edit("edited_helpers/choice.py", "0", "2")
    assert rows["regret"].equals(project.fresh()["regret"])


def test_an_edit_between_the_users_import_and_the_first_sweep_counts(project):
    sys.path.append(str(project.folder))
    from edited_learner import Fixed

    project.edit("edited_learner.py", "shift=0", "shift=1")
    spec = {"learner": [{"name": Fixed, "batch": 1}], "truth": 1}
    for _ in range(2):
        assert pc.max(project.run(**spec)["regret"]).as_py() == 0


def test_a_helper_that_is_imported_late_follows_an_edit(project):
    project.edit("edited_helpers/choice.py", "0", "[0, 1][0]")
    before = project.run()
    project.edit("edited_helpers/choice.py", "[0]", "[1]")
    assert not project.run()["regret"].equals(before["regret"])


def test_a_notebooks_class_on_an_edited_base_must_be_defined_again(project):
    def defined():
        scope = {"__name__": "__main__"}
        exec("from edited_learner import Fixed\nclass Sub(Fixed): pass", scope)
        return [{"name": scope["Sub"], "batch": 1}]

    sys.path.append(str(project.folder))
    before = project.run(learner=(old := defined()))
    project.edit("edited_learner.py", "Plays one plan", "It never learns")
    assert project.run(learner=old).equals(before) and project.performed == 0
    project.edit("edited_learner.py", "return self.number", "return 1")
    with pytest.raises(fl.InputError, match="the old Fixed is still in use"):
        project.run(learner=old)
    assert not project.run(learner=defined())["regret"].equals(before["regret"])


def test_no_command_with_other_code_joins_one_that_is_at_work(project, monkeypatch):
    def meanwhile():
        project.edit("edited_helpers/choice.py", "0", "1")
        with pytest.raises(fl.InputError, match="or with other code"):
            project.run()

    before_the_first_save(monkeypatch, meanwhile)
    project.run()
    assert project.performed == 8


def test_a_family_that_never_gives_the_same_class_fails(tmp_path):
    seeds = iter(range(100))

    def restless(size=1):
        return fl.random_family(instance_seed=next(seeds))

    with pytest.raises(RuntimeError, match="gives other models here"):
        fl.run_sweep(small_spec(instance={"family": restless, "size": range(9)}), tmp_path, jobs=1)


def test_bounds_follow_an_edit(project):
    def bounds(folder):
        fl.run_sweep(SPEC | {"plot": {"bound": True}}, folder, jobs=1)
        return {path.name: path.stat().st_mtime_ns for path in folder.glob("bound/instance-*")}

    before = bounds(project.out)
    project.edit("edited_sizes.py", "4", "2")
    with pytest.raises(fl.InputError, match="a bound would not match the runs"):
        fl.plot(project.out, metric="blind_regret")
    after = bounds(project.out)
    assert after.keys() == bounds(project.folder / "fresh").keys()
    assert (
        len(after.items() & before.items()) == 1 == len([*project.out.glob("superseded/bound/*")])
    )
    project.edit("edited_sizes.py", "2", "4")
    assert bounds(project.out) == before


def test_a_changed_shipped_sweep_counts_as_a_changed_default(tmp_path, monkeypatch, capsys):
    text = (
        'episodes = 100\nseeds = 2\n[instance]\nfamily = "random"\n[[learner]]\nname = "greedy"\n'
    )
    (path := tmp_path / "mine.toml").write_text(text)
    monkeypatch.setattr(spec_files, "shipped_sweeps", lambda: {"mine": path})
    run_command("mine", [], out := tmp_path / "out")
    path.write_text(text + "batch = 0.5")
    with pytest.raises(fl.InputError, match="seeds is 2"):
        run_command("mine", ["seeds=1"], out)
    assert set(fl.read_results(fl.run_sweep("mine", out))["batch"].to_pylist()) == {0.5}
    assert "the shipped sweep mine has changed" in capsys.readouterr().err


@pytest.mark.slow
def test_the_command_notices_an_edit_to_a_module_that_the_family_imports(tmp_path):
    home = shutil.copytree(INPUTS / "stale", tmp_path / "home")
    cli("run", "coins.toml", cwd=home)
    (home / "numbers_used.py").write_text("GAP = 0.4\n")
    more = ["run", "coins.toml", "--set", "seeds=4"]
    assert "2 runs would be set aside" in cli(*more, "--dry-run", cwd=home).stdout
    assert "since numbers_used was edited" in cli(*more, cwd=home).stderr
    rows = fl.read_results(home / "results/coins").to_pandas().query("episode == 1000")
    assert rows.regret.tolist() == pytest.approx([100 * 0.4 / 2] * 4)  # of random play


CELL = """
import functools, dataclasses, numpy as np, scipy.stats, fastlmdp as fl
PRIOR, TABLE, NAMES = scipy.stats.beta(1, 2), np.array([1.5, 2.5]), {"a", "b"}
MODEL, first = fl.random_family()[0], np.random.default_rng()  # named like a method
scaled = functools.partial(round, ndigits=3)
@dataclasses.dataclass
class Base:
    weight: float = 0.25
class Mine(Base):
    limit: int = 7
    @staticmethod
    def first(values: list) -> float:
        return values[1:4][0]
    @property
    def size(self):
        return len(NAMES) + MODEL.horizon
    def propose(self):
        super().__init__()
        return scaled(PRIOR.mean() * self.first(TABLE))
"""


def digests_of(text, then=""):
    scope = {"__name__": "__main__"}
    exec(text + then, scope)
    return code_of("__main__:Mine", scope["Mine"]).digests


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("beta(1, 2)", "beta(2, 2)"), ("2.5", "2.6"), ('"b"', '"c"'), ("ndigits=3", "ndigits=4"),
        ("0.25", "0.5"), ("= 7", "= 8"), ("1:4", "2:4"), (") + M", ") - M"), ("()[0]", "()[1]"),
    ],
)  # fmt: skip
def test_code_with_no_file_counts_by_all_that_it_reaches(old, new):
    assert digests_of(CELL.replace(old, new)) != digests_of(CELL)
    assert digests_of(f"\n# A comment.\n{CELL}", then="MODEL.sampler") == digests_of(CELL)


def naive_change(models, rng, size):
    """One number of one model moves by `size`, and its neighbour makes up for it."""
    names = ("prior", "side", "initial", "dynamics", "reward", "horizon")
    parts = [{name: getattr(one, name) for name in names} for one in models]
    own = parts[rng.integers(len(parts))][name := rng.choice(["prior", "dynamics", "reward"])]
    own.reshape(-1)[:2] += [size, 0 if name == "reward" else -size]
    return fl.ModelClass(fl.LMDP(**one) for one in parts)


@pytest.mark.parametrize("seed", range(10))
def test_a_fingerprint_ignores_rounding_and_sees_a_small_change(seed):
    models, rng = fl.random_family(models=20, instance_seed=seed), np.random.default_rng(seed)
    known = [fingerprint(models)]
    assert are_alike(known, [fingerprint(naive_change(models, rng, 3e-16))])
    assert not are_alike(known, [fingerprint(naive_change(models, rng, 1e-9))])
    assert not are_alike(known, [fingerprint(fl.ModelClass([*models[1:], models[0]]))])


def test_a_plugin_may_close_over_a_variable_that_was_never_set(tmp_path):
    def made(is_wide):
        if is_wide:
            models = 8
        return lambda: fl.random_family(models=models if is_wide else 2)

    spec = {"episodes": 10, "instance": {"family": made(False)}, "learner": [{"name": "greedy"}]}
    assert len(fl.read_results(fl.run_sweep(spec, tmp_path, jobs=1))) > 0
