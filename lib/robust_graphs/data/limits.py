"""What the readers refuse, and the error that says why."""

import zipfile
from pathlib import Path

MAX_BYTES = 4 * 10**9  # of one file, unpacked
MAX_NODES = 10**7
MAX_EDGES = 2 * 10**8
MAX_FEATURE_ENTRIES = 2 * 10**9  # nodes times features: 8 GB as float32


class InputError(ValueError):
    """A user's file or table cannot be read. The message says where, why and what to do."""


def check_size(where: str, count: int, limit: int, what: str) -> None:
    """Refuse a count past its limit. Call it before allocating anything of that size."""
    if count > limit:
        raise InputError(
            f"{where} has {count:,} {what}, and the limit is {limit:,}. Take a part of the graph, "
            "or fewer features."
        )


def check_features_fit(where: str, nodes: int, features: int) -> None:
    what = f"feature values ({nodes:,} nodes times {features:,} features)"
    check_size(where, nodes * features, MAX_FEATURE_ENTRIES, what)


def check_file(path: Path) -> Path:
    """Return the path of a file that exists, is not empty, and is within the limit."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path, and the folder that you are in.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty. Export or copy it again.")
    check_size(str(path), size, MAX_BYTES, "bytes")
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_size(str(path), unpacked, MAX_BYTES, "bytes once unpacked")
    return path


def read_text(path: Path) -> str:
    """Return a checked file's text."""
    try:
        text = check_file(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path}, row {row}: this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).'
        ) from error
    if "\0" in text:
        raise InputError(
            f"{path} holds null bytes, so it is damaged or not UTF-8. Save it as UTF-8."
        )
    return text
