"""Turn a function over an open object into a method of the facade that holds that object."""

from collections.abc import Callable
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, cast


class Action[T, **P, R]:
    """A method that passes its function the attribute that the facade names in `_TARGET`.

    The function is given in a lambda, so that its module is imported only when the method is first used.
    """

    def __init__(self, function: Callable[[], Callable[Concatenate[T, P], R]]) -> None:
        self._function = function

    def __get__(self, facade: Any, owner: type) -> Callable[P, R]:
        function = self._function()

        @wraps(function)
        def method(facade: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return function(getattr(facade, facade._TARGET), *args, **kwargs)

        return MethodType(method, facade) if facade else cast("Callable[P, R]", method)
