"""Commands and scripts as processes that are forked from one which has done the slow imports."""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

SLOW_IMPORTS = [
    "pytest", "pandas", "scipy.optimize", "matplotlib.backends.backend_pdf", "fastlmdp.cli",
    "fastlmdp.commands.sweeps", "fastlmdp.commands.explaining", "fastlmdp.commands.folders",
    "fastlmdp.figures.plotting", "fastlmdp.engine.adapter.compiled_rounds",
]  # fmt: skip
SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(SLOW_IMPORTS)


def _run(arguments, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, name in enumerate(("out", "err"), start=1):
        os.dup2(os.open(Path(outputs, name), os.O_WRONLY | os.O_CREAT), number)
    # What pytest has put on the path must not be found there.
    sys.path[:] = [one for one in sys.path if one.startswith((sys.prefix, sys.base_prefix))]
    sys.path.append(str(Path(__file__).parents[1]))
    sys.argv[:] = arguments
    try:
        if arguments[0] == "fastlmdp":
            runpy.run_module("fastlmdp", run_name="__main__")
        else:
            sys.path.insert(0, str(Path(arguments[0]).parent))
            runpy.run_path(arguments[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()


def forked(*arguments, cwd=None):
    """The first argument is "fastlmdp", or the path of a script."""
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as outputs:
        given = arguments, str(cwd or Path.cwd()), dict(os.environ), outputs
        process = SERVER.Process(target=_run, args=given)
        process.start()
        process.join(400)
        process.kill()
        said = (Path(outputs, name).read_text("utf-8") for name in ("out", "err"))
        return subprocess.CompletedProcess(arguments, process.exitcode, *said)
