"""The package as users install it, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from helpers import ROOT, cli

PLAN = "import fastlmdp as fl; print(fl.__file__, fl.evaluate(fl.hard_family(8)[0], [[2] * 6] * 3))"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "results", "__pycache__", "dist")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=unwanted)


def install(target, site):
    """Gives the content of each file of the package, and of its command."""
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
    call(sys.executable, "-m", "pip", "install", *options, "--target", site, target)
    return contents(site, "fastlmdp/**/*") | contents(site, "bin/*")


def contents(folder, pattern):
    files = (path for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_wheel_and_git_install_the_same_whole_copy_and_it_runs_smoke(tmp_path, source):
    author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        call("git", *arguments, cwd=source)
    from_git, site = install(f"git+{source.as_uri()}", tmp_path / "from-git"), tmp_path / "site"
    call(sys.executable, "-m", "build", "--no-isolation", source)  # the wheel is from the sdist
    # An installed copy compiles from nothing. These two are equal, so only one has to run.
    assert install(next((source / "dist").glob("*.whl")), site) == from_git
    assert contents(source, "fastlmdp/**/*").items() <= from_git.items()
    # -S leaves out the editable install; the dependencies come from this environment.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    assert "verdict" in call(
        sys.executable, "-S", site / "bin/fastlmdp", "run", "smoke", cwd=tmp_path, env=env
    )
    assert (tmp_path / "results/smoke/figures/rates.pdf").exists()
    check_types(tmp_path, site)


def check_types(folder, site):
    """mypy accepts the README's example, and flags a misspelt keyword and a missing name."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    mistakes = "fl.plan(clinic(0.1), informed=True, discont=0.9)\nfl.plans(clinic(0.1))\n"
    (folder / "script.py").write_text(example[1] + mistakes, "utf-8")
    said = subprocess.run(
        [sys.executable, "-m", "mypy", "script.py"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    ).stdout
    assert 'keyword argument "discont"' in said and 'no attribute "plans"' in said
    assert "Found 2 errors" in said, said


def test_several_processes_start_on_an_empty_cache(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    racing = [
        subprocess.Popen([sys.executable, "-c", PLAN], env=env, stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    said = {process.communicate()[0] for process in racing} | {
        call(sys.executable, "-c", PLAN, env=env)
    }
    assert [line.split()[-1] for line in said] == ["0.125"]
    assert list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("has_cache_folder", [True, False])
def test_a_read_only_install_works(tmp_path, source, has_cache_folder):
    # A file where a folder must go stops root too, which permissions would not.
    for folder in {path.parent for path in (source / "fastlmdp").rglob("*.py")}:
        (folder / "__pycache__").touch()
    if not has_cache_folder:
        (tmp_path / "home").touch()
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    said = call(sys.executable, "-c", PLAN, cwd=source, env=env | {"HOME": str(tmp_path / "home")})
    assert said.startswith(str(source)) and said.split()[-1] == "0.125"
    assert bool(list(tmp_path.rglob("*.nbc"))) == has_cache_folder


def test_code_for_a_plain_processor_is_right_and_is_cached_apart(tmp_path):
    def folders(**settings):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | settings
        assert call(sys.executable, "-c", PLAN, env=env).split()[-1] == "0.125"
        return {path.parents[1] for path in tmp_path.rglob("*.nbc")}

    assert 2 * len(folders(NUMBA_CPU_NAME="generic")) == len(folders(NUMBA_CPU_FEATURES="-fma"))


def test_with_numbas_compiler_switched_off_it_refuses_in_a_sentence(tmp_path):
    said = cli("run", "smoke", status=2, cwd=tmp_path, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert said.stderr.count("\n") == 1 and "NUMBA_DISABLE_JIT is set" in said.stderr


def test_nothing_imports_a_module_that_windows_lacks():
    unix = r"^\s*(import|from) (resource|fcntl|pwd|grp|termios)\b"
    for file in (ROOT / "fastlmdp").rglob("*.py"):
        assert not re.search(unix, file.read_text("utf-8"), re.MULTILINE), file
