"""Where compiled code is kept between commands.

Numba's own cache notices only changes to a kernel's file. Here each file's kernels have a folder
named after that file and all that it imports, so an edit recompiles just what it can affect.
"""

import functools
import hashlib
import os
import re
import tempfile
from pathlib import Path

import llvmlite.binding
import numba
import platformdirs

_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\w*)", re.MULTILINE)


@functools.cache
def _imports(file: Path) -> list[Path]:
    """The files of the package that `file` imports at its top. A pattern is quicker than `ast`."""
    paths = (
        file.parents[len(dots) - 1].joinpath(*(module or name).decode().split("."))
        for dots, module, name in _RELATIVE_IMPORT.findall(file.read_bytes())
    )
    return [path.with_suffix(".py") for path in paths if path.with_suffix(".py").exists()]


def files_behind(file: Path) -> list[Path]:
    """`file`, and every file that it imports directly or through others."""
    found = [file]
    for known in found:
        found += [one for one in dict.fromkeys(_imports(known)) if one not in found]
    return found


@functools.cache
def cache_folder(file: Path) -> Path | None:
    """A writable folder for the kernels of `file` on this processor, or None."""
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.binding.get_host_cpu_name()}".encode())
    for one in files_behind(file):
        digest.update(one.read_bytes())
    home = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fastlmdp")
    folder = Path(home, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
