"""Numba's cache of compiled kernels, made safe to trust and safe to lose."""

import ast
import functools
import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_FOLDER = Path(__file__).parent


@functools.cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A hash of the file, and the kernel modules that it imports."""
    text, names = path.read_bytes(), []
    for node in ast.parse(text).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [f"{prefix}{each.name}".split(".") for each in node.names]
    # An imported name is a module, or something in one.
    modules = [
        name[2:end] for name in names if name[:2] == ["cbr", "kernels"] for end in (-1, None)
    ]
    files = [_FOLDER / f"{'/'.join(module)}.py" for module in modules]
    return hashlib.sha256(text).digest(), [file for file in files if file.exists()]


def _stamp(path: Path) -> list[bytes]:
    """Numba looks only at the file that defines a kernel, though it compiles helpers in."""
    reached = [path]
    for each in reached:
        reached += set(_source(each)[1]) - set(reached)
    return sorted(_source(each)[0] for each in reached)


class _Files(IndexDataCacheFile):
    """Numba writes the index first, and reuses the names of data files. After a failed write or a
    race, an entry may so lead to other code. Here the data say what they were compiled for.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, self._version, key, data))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[3] if found and found[:3] == (self._source_stamp, self._version, key) else None


class KernelCache(FunctionCache):
    """Raises `RuntimeError` if no folder is writable, and `OSError` if there is no source."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _stamp(Path(inspect.getfile(function)))
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def has_code(self) -> bool:
        with suppress(Exception):  # a damaged pickle can raise anything
            return bool(self._cache_file._load_index())
        return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or an index that could not be mended
            super().save_overload(sig, data)
