"""Compiling kernels with Numba. Importing this module imports Numba, so callers do it lazily."""

import gc
import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Reordering sums lets loops use vector instructions. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may not allocate, and releases the GIL.

    Without allocation Numba needs no reference counts, which would dominate both the
    compilation and the calls between small kernels.
    """
    # Numba files its cache under the qualified name and misses edits to other modules.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # No folder is writable.
        _CompileNotice.can_cache = False
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Like `kernel`, but only kernels may call it, which makes it quicker to compile."""
    compiled = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
    # Numba would compile it anew for each constant that a caller passes.
    specialise = compiled.get_call_template
    compiled.get_call_template = lambda types, keywords: specialise(
        tuple(map(numba.types.unliteral, types)), keywords
    )
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Part of a kernel that is pasted into its caller, and so may return part of an array.

    Numba optimises a subroutine again inside each caller, and each caller's caller, so a large
    one that is used once compiles faster this way.
    """
    return cast(Function, numba.njit(inline="always")(function))


def will_be_compiled_and_cached(function: Any) -> bool:
    """Whether a kernel's first call has yet to compile it, and will then store it."""
    if function.signatures or not (folder := function.stats.cache_path):
        return False
    return not any(Path(folder).glob(f"*.{function.__qualname__}-*.nbi"))


@cache
def _fingerprint(module_name: str) -> str:
    """A digest of a module's source and that of the kernels and records that it imports."""
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    sources = {
        value.__module__
        for value in vars(module).values()
        if is_jitted(value) or (isinstance(value, type) and issubclass(value, tuple))
    }
    for source in sorted(sources - {module_name}):
        digest.update(_fingerprint(source).encode())
    return digest.hexdigest()[:12]


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Times Numba's own work, compiling or loading, which a time limit should not count.

    The garbage collector rests meanwhile, which saves an eighth of that time.
    """

    depth, since, total, collecting = 0, 0.0, 0.0, True

    def on_start(self, _: Any) -> None:
        if self.depth == 0:
            self.since, self.collecting = perf_counter(), gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, _: Any) -> None:
        if self.depth == 1:
            self.total += perf_counter() - self.since
            if self.collecting:
                gc.enable()
        self.depth -= 1


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow."""

    given, can_cache = False, True

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("finimem"):
            self.given = True
            logging.getLogger("finimem").warning(
                "Compiling finimem's kernels, which can take half a minute. %s",
                "Later runs reuse them."
                if self.can_cache
                else "Every run does this until NUMBA_CACHE_DIR names a writable folder.",
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
_STOPWATCH = _Stopwatch()
event.register("numba:compiler_lock", _STOPWATCH)


def clock_stopped() -> AbstractContextManager[None]:
    """Time spent in this block counts as compiling."""
    return cast(AbstractContextManager[None], global_compiler_lock)


def working_clock() -> float:
    """Seconds on a clock that stands still while Numba compiles or loads kernels."""
    return (_STOPWATCH.since if _STOPWATCH.depth else perf_counter()) - _STOPWATCH.total
