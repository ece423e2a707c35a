"""numba's `njit` for the files that a prediction imports, which should not wait for numba."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any


class Kernel:
    """A function that is handed to numba when it is first called, from Python or another kernel."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function, self._options = function, options
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        import numba

        return numba.njit(**self._options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks of a global name whose class it does not know."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    def __reduce__(self) -> str:
        return self._function.__qualname__


def njit(**options: Any) -> Callable[[Callable[..., Any]], Kernel]:
    return partial(Kernel, **options)
