"""Stops the one clock that CPython reads unasked.

The garbage collector times itself, and in a guest with no system calls that would end any scorer that makes enough
objects. So the body of that timer is overwritten, at the same length, in the built component.
"""

from collections.abc import Iterator

_TIMER = b"PyTime_PerfCounterRaw"
# No locals; local.get 0; i64.const 0; i64.store; i32.const 0. In C: `*result = 0; return 0;`
_BODY = bytes.fromhex("00 2000 4200 370300 4100")
_NOP, _END = b"\x01", b"\x0b"
_CORE_MODULE, _IMPORTS, _EXPORTS, _CODE = 1, 2, 7, 10
_FUNCTION, _TABLE, _MEMORY, _GLOBAL, _TAG = range(5)


class _Reader:
    """A place in a WebAssembly binary."""

    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def block(self) -> slice:
        size = self.number()
        self.at += size
        return slice(self.at - size, self.at)


def stop_collector_clock(component: bytes) -> bytes:
    """Raises `ValueError` unless exactly one module exports the timer."""
    modules = [span for kind, span in _sections(component, slice(0, len(component))) if kind == _CORE_MODULE]
    (body,) = [body for module in modules if (body := _timer_body(component, module))]
    patch = _BODY.ljust(body.stop - body.start - 1, _NOP) + _END
    return component[: body.start] + patch + component[body.stop :]


def _sections(data: bytes, binary: slice) -> Iterator[tuple[int, slice]]:
    reader = _Reader(data, binary.start + 8)
    while reader.at < binary.stop:
        yield reader.number(), reader.block()


def _timer_body(data: bytes, module: slice) -> slice | None:
    sections = {kind: _Reader(data, span.start) for kind, span in _sections(data, module)}
    if not sections.keys() >= {_IMPORTS, _EXPORTS, _CODE}:
        return None
    exports, code = sections[_EXPORTS], sections[_CODE]
    for _ in range(exports.number()):
        name, kind, index = data[exports.block()], exports.number(), exports.number()
        if (name, kind) == (_TIMER, _FUNCTION) and (own := index - _imported_functions(sections[_IMPORTS])) >= 0:
            return [code.block() for _ in range(code.number())][own]
    return None


def _imported_functions(imports: _Reader) -> int:
    count = 0
    for _ in range(imports.number()):
        imports.block()
        imports.block()
        kind = imports.number()
        count += kind == _FUNCTION
        if kind in (_TABLE, _GLOBAL, _TAG):
            imports.number()
        if kind in (_TABLE, _MEMORY) and imports.number() & 1:  # it has a maximum as well as a minimum
            imports.number()
        imports.number()
    return count
