"""Where compiled code is kept between commands.

Numba's own cache notices only changes to a kernel's file. Here each file's kernels have a folder
named after that file and all that it imports, so an edit recompiles just what it can affect.
"""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import llvmlite.binding
import numba
import platformdirs

from ..support.notes import note

_UNUSED_SECONDS = 30 * 86_400  # after which a folder is removed
_SETTINGS = (
    "CPU_NAME",
    "CPU_FEATURES",
    "ENABLE_AVX",
    "OPT",
    "BOUNDSCHECK",
    "LOOP_VECTORIZE",
    "SLP_VECTORIZE",
    "DEBUGINFO_DEFAULT",
)
_RELATIVE_IMPORT = re.compile(rb"^ *from (\.+)([\w.]*) import (.*)", re.MULTILINE)


@functools.cache
def _imports(file: Path) -> list[Path]:
    """The package's files that `file` imports. A pattern is quicker than `ast`."""
    paths = (
        file.parents[len(dots) - 1].joinpath(*module.decode().split("."), name.decode())
        for dots, module, names in _RELATIVE_IMPORT.findall(file.read_bytes())
        for name in [b"", *re.findall(rb"\w+", names)]  # the module itself, or one inside it
    )
    return [path.with_suffix(".py") for path in paths if path.with_suffix(".py").exists()]


def files_behind(file: Path) -> list[Path]:
    """`file`, and every file that it imports directly or through others."""
    found = [file]
    for known in found:
        found += [one for one in dict.fromkeys(_imports(known)) if one not in found]
    return found


@functools.cache
def _digest_of(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


@functools.cache
def _settings() -> str:
    """All that decides the machine code, beside the source."""
    host = [llvmlite.binding.get_host_cpu_name()]
    with suppress(RuntimeError):  # LLVM cannot list the features of every processor
        host.append(llvmlite.binding.get_host_cpu_features().flatten())
    return repr(
        [numba.__version__, host, [getattr(numba.config, name, None) for name in _SETTINGS]]
    )


@functools.cache
def cache_folder(file: Path) -> Path | None:
    """A writable folder for the kernels of `file` on this processor, or None."""
    digest = hashlib.sha256(_settings().encode())
    for one in files_behind(file):
        digest.update(_digest_of(one))
    home = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fastlmdp")
    folder = Path(home, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        os.utime(folder)  # so that `_prune` sees it as used
    except OSError:  # `note` says it once, however many files come here
        note(f"cannot write to {home}, so each command compiles its kernels, for up to a minute.")
        return None
    _prune(Path(home))
    return folder


@functools.cache
def _prune(home: Path) -> None:
    for folder in home.glob("kernels-" + "[0-9a-f]" * 16):
        with suppress(OSError):  # another command may be removing it too
            if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(folder)
