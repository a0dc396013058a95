"""Turn a function over an open object into a method of the facade that holds that object."""

from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate


class Action[T, **P, R]:
    """A method that passes its function the attribute that the facade names in `_TARGET`.

    The function is given in a lambda, so that its module is imported only when the method is first used.
    """

    def __init__(self, function: Callable[[], Callable[Concatenate[T, P], R]]) -> None:
        self._function = function

    def __get__(self, facade: Any, owner: type) -> Callable[P, R]:
        function: Callable[..., R] = self._function()
        return function if facade is None else MethodType(function, getattr(facade, facade._TARGET))
