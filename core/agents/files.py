"""The checks that every agent file passes, and safe ways to read one."""

import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.errors import ButforError

MEGABYTE = 1 << 20
MAX_BYTES = 256 * MEGABYTE
MAX_TEXT_BYTES = 16 * MEGABYTE
DAMAGED = "The file is damaged or incomplete. Download or save it again."


def check_file(path: Path) -> None:
    if not path.is_file():
        raise ButforError("There is no such file. Check the path.")
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(100).lower()
    if not start:
        raise ButforError("The file is empty. Download or save it again.")
    if start.startswith(b"version https://git-lfs"):
        raise ButforError("This is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if start.lstrip().startswith((b"<!doctype html", b"<html")):
        raise ButforError("This is a web page, not the file itself. Use the page's download link.")


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise ButforError(
            f"It holds {-(-size // MEGABYTE):,} MB, over the limit of {limit // MEGABYTE} MB. "
            "Load it in Python and name it as module:attribute."
        )


def open_archive(source: Path | IO[bytes]) -> zipfile.ZipFile:
    """Open a zip and check its declared size, which `zipfile` never exceeds when unpacking."""
    try:
        archive = zipfile.ZipFile(source)
    except zipfile.BadZipFile as error:
        raise ButforError(DAMAGED) from error
    try:
        check_size(sum(member.file_size for member in archive.infolist()))
    except ButforError:
        archive.close()
        raise
    return archive


def read_text(path: Path) -> str:
    check_size(path.stat().st_size, MAX_TEXT_BYTES)
    # Only the numbers matter, so a heading in another encoding does no harm.
    return path.read_text(encoding="utf-8-sig", errors="replace")


def torch_data(source: Path | IO[bytes]) -> Any:
    """What `torch.save` wrote, provided that it is only tensors, NumPy arrays and containers."""
    import torch

    if zipfile.is_zipfile(source):
        open_archive(source).close()
    if not isinstance(source, Path):
        source.seek(0)
    arrays: list[Any] = [np.ndarray, np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType]
    arrays += [np.zeros(1).__reduce__()[0], np.float64().__reduce__()[0]]  # what rebuilds them
    try:
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(arrays):
            return torch.load(source, map_location="cpu", weights_only=True)
    except Exception as error:  # Hide torch's message, which advises turning the safeguard off.
        raise ButforError(
            "It is damaged, or holds more than plain weights, and nothing in it was run. Load it "
            "in Python and name it as module:attribute. Or save the state_dict(), and the numbers "
            "of any observation scaler, again."
        ) from error


def as_weights(tensors: Mapping[str, Any]) -> dict[str, Array]:
    check_size(4 * sum(tensor.numel() for tensor in tensors.values()))
    return {key: tensor.detach().cpu().float().numpy() for key, tensor in tensors.items()}
