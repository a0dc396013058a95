"""The scorer contract as seen from the scorer's own interpreter: JSON requests in, JSON replies out.

Runners copy this file into the guest or the sandbox, so it imports only the standard library. `program.py` is the other
end. The first request loads the scorer, and the others call one of its functions on rows of arguments.
"""

import ast
import base64
import json
import math
import random
import sys
from collections.abc import Callable, Mapping
from types import FrameType, ModuleType
from typing import Any

FILENAME = "<scorer>"
_FUNCTIONS = ("read", "check", "item", "metrics", "score")
_ROLES = {"truth", "predictions"}
_WATCHED_LINES = 50_000
_PLAIN_NUMBERS = {int, float, bool}


class Breach(BaseException):
    """A breach of the contract. It is no `Exception`, so that a scorer's own handlers let it through."""

    def __init__(self, kind: str, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.kind, self.line = kind, line


class Driver:
    """Holds one scorer for the life of an interpreter."""

    def __init__(self) -> None:
        self._module = ModuleType("scorer")
        self._metrics: list[str] = []
        self._index: int | None = None
        self._failure: str | None = None

    def handle(self, text: str) -> str:
        """After a failure, every reply is that failure."""
        if self._failure:
            return self._failure
        try:
            request = json.loads(text)
            if request.get("watch"):
                sys.settrace(_interrupter())
            return json.dumps({"value": self._call(request)}, allow_nan=False, separators=(",", ":"))
        except BaseException as error:
            self._failure = json.dumps({"failure": {**_describe(error), "index": self._index}})
            return self._failure

    def _call(self, request: dict[str, Any]) -> Any:
        name = request["call"]
        if name == "load":
            return self._load(request["source"], request["settings"])
        function = getattr(self._module, name, None)
        if function is None:
            raise Breach("shape", f"it has no {name}()")
        if name == "read":
            return _returned(function, _values, base64.b64decode(request.pop("data")), request["role"])
        if name == "score":
            return _returned(function, self._scores, *request["rows"][0])
        convert = {"item": _numbers, "check": _verdict, "metrics": self._scores}[name]
        results: list[Any] = []
        for self._index, row in enumerate(request["rows"], request["start"]):
            if name == "item":
                results.append(_returned(function, convert, *row))
                continue
            try:
                results.append({"value": _returned(function, convert, *row)})
            except (Exception, Breach) as error:
                failure = _describe(error)
                if failure["kind"] not in ("raised", "rejected", "not-finite"):
                    raise
                results.append({"failure": failure})
        return results

    def _load(self, source: str, given: dict[str, Any]) -> dict[str, Any]:
        names = vars(self._module)
        sys.modules["scorer"] = self._module  # dataclasses look for it there
        random.seed(0)
        tree = ast.parse(source.removeprefix("\ufeff"), FILENAME)
        for position, statement in reversed(list(enumerate(tree.body))):
            if _assigns_settings(statement):
                (call,) = ast.parse("SETTINGS = __settle__(SETTINGS)").body
                tree.body.insert(position + 1, ast.increment_lineno(call, statement.lineno - 1))
                names["__settle__"] = lambda defaults: _settle(defaults, given)
                break
        else:
            _settle({}, given)
        exec(compile(tree, FILENAME, "exec", dont_inherit=True), names)
        contract = _contract(names)
        self._metrics = list(contract["metrics"])
        return contract

    def _scores(self, value: Any) -> dict[str, float]:
        if not isinstance(value, Mapping):
            raise Breach("shape", f"returned {type(value).__name__}, not a dict of metrics")
        if missing := [name for name in self._metrics if name not in value]:
            raise Breach("shape", f"returned no {missing[0]!r}, which METRICS names")
        return {name: _number(value[name]) for name in self._metrics}


def _assigns_settings(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Name(id="SETTINGS")]) | ast.AnnAssign(ast.Name(id="SETTINGS"), _, ast.expr()):
            return True
    return False


def _settle(defaults: Any, given: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(defaults, dict) or not all(isinstance(name, str) for name in defaults):
        raise Breach("shape", "SETTINGS must be a dict of names and default values")
    # Through JSON, so that a default behaves just as the same value does when it comes back from the rules.
    settings: dict[str, Any] = json.loads(_json(defaults, "SETTINGS holds"))
    for name, value in given.items():
        if name not in settings:
            raise Breach("setting", f"it has no setting {name!r}; it has {', '.join(settings) or 'none'}")
        settings[name] = _like(settings[name], value, name)
    return settings


def _like(default: Any, value: Any, name: str) -> Any:
    """`value` in the type of `default`. A default of None takes any value as it is."""
    if default is None or type(value) is type(default):
        return value
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        parsed = value
    if type(default) is float and type(parsed) is int:
        return float(parsed)
    if type(parsed) is not type(default):
        raise Breach("setting", f"the setting {name!r} takes a value like {json.dumps(default)}, not {value!r}")
    return parsed


def _contract(names: dict[str, Any]) -> dict[str, Any]:
    metrics, columns = names.get("METRICS"), names.get("COLUMNS")
    if not (isinstance(metrics, dict) and _are_names(list(metrics))) or any(
        direction not in ("higher", "lower") for direction in metrics.values()
    ):
        raise Breach("shape", 'METRICS must give each metric and its direction, as in {"accuracy": "higher"}')
    by_role = isinstance(columns, dict) and set(columns) == _ROLES and all(map(_are_names, columns.values()))
    if not (columns is None or by_role or _are_names(columns)):
        raise Breach("shape", 'COLUMNS must be a list of names, or {"truth": [...], "predictions": [...]}')
    functions = [name for name in _FUNCTIONS if callable(names.get(name))]
    if [name for name in functions if name not in ("read", "check")] not in (["item", "metrics"], ["score"]):
        raise Breach("shape", "it must define either item() and metrics(), or score()")
    settings = names.get("SETTINGS", {})
    _json(settings, "SETTINGS holds")
    switches = {name.lower(): names.get(name, False) for name in ("TABLES", "SPARSE")}
    if not all(type(each) is bool for each in switches.values()):
        raise Breach("shape", "TABLES and SPARSE must be True or False")
    return {"metrics": metrics, "settings": settings, "columns": columns, "functions": functions, **switches}


def _are_names(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) and name for name in value):
        return False
    return 0 < len(value) == len(set(value))


def _returned(function: Any, convert: Callable[[Any], Any], *arguments: Any) -> Any:
    """Call a scorer's function. A fault in its result is placed at its `def`."""
    value = function(*arguments)
    try:
        return convert(value)
    except Breach as breach:
        code = getattr(function, "__code__", None)
        line = code.co_firstlineno if code and code.co_filename == FILENAME else None
        name = "" if breach.kind == "rejected" else f"{getattr(function, '__name__', 'it')}() "
        raise Breach(breach.kind, f"{name}{breach}", line) from None


def _number(value: Any) -> float:
    if not hasattr(value, "__float__") or isinstance(value, str | bytes):
        raise Breach("shape", f"returned {type(value).__name__} where a number belongs")
    number = float(value)
    if not math.isfinite(number):
        raise Breach("not-finite", f"returned {number}, which is not a finite number")
    return number


def _numbers(value: Any) -> list[float]:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return [_number(value)]
    if not value:
        raise Breach("shape", "returned no numbers")
    # The checks of `_number`, with no Python call for each number.
    if _PLAIN_NUMBERS.issuperset(map(type, value)) and all(map(math.isfinite, value)):
        return list(map(float, value))
    return list(map(_number, value))


def _verdict(value: Any) -> None:
    if value is False or (isinstance(value, str) and value):
        raise Breach("rejected", _printable(value or "check() does not accept this prediction"))
    if not (value is None or value is True or value == ""):
        raise Breach("shape", f"returned {type(value).__name__}, not a reason, None, True or False")


def _values(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(type(key) in (str, int) for key in value):
        raise Breach("shape", "must return a dict whose ids are text or whole numbers")
    values = {str(key): entry for key, entry in value.items()}
    if len(values) != len(value):
        raise Breach("shape", "returned one id both as text and as a number")
    _json(values, "returned")
    return values


def _json(value: Any, subject: str) -> bytes:
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except TypeError as error:
        raise Breach("shape", f"{subject} something that is not JSON: {error}") from None
    except UnicodeError:
        raise Breach("raised", f"{subject} text that is not valid Unicode") from None
    except ValueError:
        raise Breach("not-finite", f"{subject} NaN, an infinity or a value that holds itself") from None


def _interrupter() -> Callable[[FrameType, str, Any], Any]:
    """A trace function that stops the scorer after a while, at the line that it has run most often."""
    counts: dict[int, int] = {}
    left = _WATCHED_LINES

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal left
        if frame.f_code.co_filename != FILENAME:
            return None
        counts[frame.f_lineno] = counts.get(frame.f_lineno, 0) + 1
        left -= 1
        if left < 0:
            raise Breach("looped", "it was interrupted", max(counts, key=counts.__getitem__))
        return trace

    return trace


def _describe(error: BaseException) -> dict[str, Any]:
    line, trace = None, error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == FILENAME:
            line = trace.tb_lineno
        trace = trace.tb_next
    kind, message = "raised", f"{type(error).__name__}: {error}".removesuffix(": ")
    match error:
        case Breach():
            kind, message, line = error.kind, str(error), error.line or line
        case MemoryError():
            kind, message = "memory", "it ran out of memory"
        case ModuleNotFoundError():
            kind = "module"
            message = f"there is no module {error.name!r} here; declare a package in a `# /// script` block (PEP 723)"
        case SyntaxError() if error.filename == FILENAME:
            message, line = f"SyntaxError: {error.msg}", error.lineno
    return {"kind": kind, "message": _printable(message), "line": line}


def _printable(message: str) -> str:
    return message[:1000].encode(errors="backslashreplace").decode()
