"""Reading and writing whole files. Every reader and writer goes through here."""

import gzip
import io
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from finimem import limits
from finimem.errors import InputError
from finimem.model.arguments import require_kind

PathLike = str | os.PathLike[str]

_BLOCK_BYTES = 2**16
_HOLDS = {
    **dict.fromkeys((".pomdp", ".mdp"), "problem"),
    **dict.fromkeys((".json", ".pg"), "rule"),
    ".toml": "class",
}
_WRITTEN_ONLY = (".npz", ".h", ".py", ".dot", ".gv", ".svg", ".png", ".pdf", ".html", ".csv")
_SUFFIXES = {
    "pomdp": (".pomdp", ".mdp"),
    "c": (".h", ".c", ".hpp", ".cpp"),
    "python": (".py",),
    "dot": (".dot", ".gv"),
    "html": (".html", ".htm"),
    **{name: (f".{name}",) for name in ("json", "npz", "pg", "svg", "png", "pdf", "csv")},
}
"""Of each format that is written."""
_TELLING_SUFFIXES = {
    *(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes),
    *(".toml", ".yaml", ".yml", ".xml", ".xls", ".xlsx", ".ods", ".tsv", ".parquet", ".npy"),
    *(".mat", ".pkl", ".zip", ".doc", ".docx", ".md", ".tex", ".ipynb", ".jpg", ".jpeg", ".eps"),
}


def suffix_of(path: PathLike) -> str:
    """The suffix that tells a file's format, in lower case: ".pomdp" for "Tiger.POMDP.gz"."""
    return Path(_checked(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def expecting(kind: str, path: PathLike) -> Iterator[None]:
    """If a file cannot be read as this kind, and its name says that it is another, say that."""
    suffix = suffix_of(path)
    try:
        yield
    except InputError:
        if _HOLDS.get(suffix, kind) != kind and exists(path):
            raise InputError(
                f"{path} is, by its name, a {_HOLDS[suffix]} file, but a {kind} is needed here; "
                "check the order of the arguments"
            ) from None
        if suffix in _WRITTEN_ONLY and exists(path):
            readable = " or ".join(known for known, held in _HOLDS.items() if held == kind)
            raise InputError(
                f"{path}: finimem writes {suffix} files but does not read them; "
                f"a {kind} is read from {readable}"
            ) from None
        raise


def exists(path: PathLike) -> bool:
    """Whether something is there. A path that cannot be looked at is refused."""
    with reported(path, "open"):
        return Path(path).exists()


def read_bytes(path: PathLike, limit: int = limits.FILE_BYTES) -> bytes:
    """A file's contents, unpacked if its name ends in `.gz`."""
    contents = io.BytesIO()
    with reported(path, "read"):
        limits.require_within(Path(path).stat().st_size, limit, f"{path}: bytes")
        with gzip.open(path) if _is_packed(path) else Path(path).open("rb") as file:
            while contents.write(file.read(_BLOCK_BYTES)):
                if contents.tell() > limit:
                    raise InputError(f"{path}: its contents are past the limit of {limit:,} bytes")
    return contents.getvalue()


def read_text(path: PathLike, limit: int = limits.FILE_BYTES) -> str:
    """A UTF-8 file as text, without a byte-order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = place_after(error.object[: error.start].decode(), path)
        raise InputError(f"{place}: not UTF-8 text; save the file as UTF-8") from None


def place_after(text: str, source: PathLike) -> str:
    """The file, line and column of whatever follows the first `text` of a file."""
    line = text.count("\n") + text.count("\r") - text.count("\r\n") + 1
    column = len(text) - max(text.rfind("\n"), text.rfind("\r"))
    return f"{source}, line {line}, column {column}"


def write_atomically(path: PathLike, data: bytes | str, to: str | None = None) -> None:
    """Write a file whole or not at all, packed if its name ends in `.gz`. Text becomes UTF-8.

    An existing file keeps its permissions, and a symbolic link stays a link. `to` is the data's
    format, which the suffix must not belie.
    """
    if to:
        check_suffix(path, to)
    content = data.encode() if isinstance(data, str) else data
    if _is_packed(path):
        content = gzip.compress(content, compresslevel=6, mtime=0)
    with reported(path, "write"):
        if _is_stream(path):
            with Path(path).open("ab") as stream:
                stream.write(content)
            return
        with _draft(path) as (draft, target):
            with draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)


def check_writable(path: PathLike) -> None:
    """Fail now if `write_atomically` would fail later for want of a folder or a permission."""
    with reported(path, "write"):
        if not _is_stream(path):
            with _draft(path):
                pass


def check_suffix(path: PathLike, to: str) -> None:
    """Refuse a name that promises a format other than `to`. One that promises none will do."""
    suffix = suffix_of(path)
    if suffix in _TELLING_SUFFIXES and suffix not in _SUFFIXES[to]:
        raise InputError(
            f"cannot write {path}: this is saved as {to.upper()}, not as {suffix}; "
            f"end the name in {_SUFFIXES[to][0]}"
            + "; `finimem export` turns a rule into other formats"
            * (to == "json")
        )


def is_same_file(path: PathLike, other: PathLike) -> bool:
    """Whether both lead to one file, which need not exist yet. Streams can be shared."""
    with reported(path, "write"):
        if _is_stream(path):
            return False
    with suppress(OSError):
        return Path(path).samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)


def _checked(path: PathLike) -> Path:
    require_kind(path, str | os.PathLike, "path")
    return Path(path)


def _is_packed(path: PathLike) -> bool:
    return _checked(path).suffix.lower() == ".gz"


def _is_stream(path: PathLike) -> bool:
    """Whether this is a pipe, a device or an open descriptor, which must not be replaced."""
    is_descriptor = os.fspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return is_descriptor or Path(path).is_fifo() or Path(path).is_char_device()


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """A new, empty file beside the one that `path` leads to, and that one."""
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise InputError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    draft = target.with_name(f".finimem-{secrets.token_hex(8)}.tmp")
    try:
        draft.touch(exist_ok=False)
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reported(path: PathLike, verb: str) -> Iterator[None]:
    """Turn the system's failures into messages that name the file."""
    _checked(path)
    try:
        yield
    except MemoryError:
        raise InputError(f"cannot {verb} {path}: it needs more memory than is available") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot {verb} {path}: {cause}") from error
