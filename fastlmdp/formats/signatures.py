"""Formats that we do not read, so that a refusal can name them."""

import re
from pathlib import PurePath

from ..support.errors import InputError
from ..support.storage import unpacked_name

_SUFFIXES = {
    "a spreadsheet": ".xlsx .xlsm .xls .ods",
    "a NumPy array": ".npy",
    "a NumPy archive": ".npz",
    "an Arrow file": ".arrow .feather",
    "a Parquet file": ".parquet",
    "a POMDPX file": ".pomdpx",
    "a POMDP file": ".pomdp",
    "a JSON file": ".json .jsonl",
    "a pickle": ".pkl .pickle",
    "a MATLAB file": ".mat",
    "an HDF5 file": ".h5 .hdf5",
    "an R data file": ".rds .rdata",
    "an archive": ".zip .tar .tgz .7z .zst",
}
_FIRST_BYTES = {
    "a spreadsheet": rb"\xd0\xcf\x11\xe0|PK\x03\x04.*?(xl/|\[Content_Types|docProps/)",
    "a NumPy array": rb"\x93NUMPY",
    "an Arrow file": rb"ARROW1",
    "a Parquet file": rb"PAR1",
    "a POMDPX file": rb"\s*<.*?<pomdpx",
    "a POMDP file": rb"(?=(.*\n)?discount\s*:)(.*\n)?states\s*:",
    "a gzip file without the suffix .gz": rb"\x1f\x8b",
    "an xz file without the suffix .xz": rb"\xfd7zXZ",
    "a bzip2 file without the suffix .bz2": rb"BZh\d1AY",
}


def explained(error: InputError, name: str, data: bytes, advice: str) -> InputError:
    """The error of a file that could not be read, or a better one if its format is known."""
    suffix = PurePath(unpacked_name(name.lower())).suffix
    kinds = [kind for kind, start in _FIRST_BYTES.items() if re.match(start, data[:4096], re.S)]
    kinds += [kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split()]
    if not kinds:
        return error
    return InputError(
        f"{name} is {kinds[0]} ({suffix or 'no suffix'}), which is not read here. {advice}"
    )
