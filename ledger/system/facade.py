"""Turn a function over an open object into a method of the facade that holds that object."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate


class Methods[T]:
    """Makes methods that keep their function's signature and docstring, so that each is written once."""

    def __init__(self, target: Callable[[Any], T]) -> None:
        self._target = target

    def __call__[**P, R](self, function: Callable[Concatenate[T, P], R]) -> Callable[Concatenate[Any, P], R]:
        @wraps(function)
        def method(facade: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return function(self._target(facade), *args, **kwargs)

        return method
