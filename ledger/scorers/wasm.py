"""Runs a standard-library scorer in CPython on WebAssembly, where it gives the same bits on every machine."""

import re
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from wasmtime import Engine, Store, WasmtimeError
from wasmtime.component import Component, Linker

from evalledger.ledger.scorers.guest_build import STACK_BYTES, cache_folder, load_guest
from evalledger.verify.tasks.scorer.program import GUEST_VERSION, Fault, Stopped

# The stubs that stand for system calls are the only code in the guest without a name.
_IN_SYSTEM_CALL = re.compile(r"(?m)^ *0: .*<unknown>!")
_guests: dict[Path, tuple[Engine, Component]] = {}
_loading, _starting = threading.Lock(), threading.Lock()


@dataclass(frozen=True, kw_only=True)
class GuestLimits:
    """Fuel counts WebAssembly instructions, and is given anew for each request: a file, a set, or 8 KB of items."""

    fuel: int = 30 * 10**9
    fuel_per_byte: int = 4 * 10**6
    most_fuel: int = 10**13
    memory_bytes: int = 1 << 30
    memory_per_byte: int = 16
    """For each byte of the largest request."""
    most_memory_bytes: int = 2 << 30


class GuestRunner:
    """A `Runner`. `margin` multiplies the limits. The guest is loaded, or built, at the first run."""

    version = GUEST_VERSION

    def __init__(self, limits: GuestLimits | None = None, *, margin: int = 1, cache: Path | None = None) -> None:
        self.packages: Mapping[str, str] = {}
        self._limits, self._margin, self._cache = limits or GuestLimits(), margin, cache or cache_folder()

    def run(self, requests: Sequence[str]) -> list[str]:
        with _loading:
            if self._cache not in _guests:
                _guests[self._cache] = load_guest(self._cache)
        result: Future[list[str]] = Future()

        def work() -> None:
            try:
                result.set_result(self._run(requests))
            except BaseException as error:
                result.set_exception(error)

        # The guest runs on its thread's stack, and the caller's may be small. This also leaves Ctrl-C working.
        with _starting:
            usual = threading.stack_size(2 * STACK_BYTES)
            try:
                threading.Thread(target=work, daemon=True).start()
            finally:
                threading.stack_size(usual)
        return result.result()

    def _run(self, requests: Sequence[str]) -> list[str]:
        engine, component = _guests[self._cache]
        limits, replies = self._limits, list[str]()
        memory = limits.memory_bytes + limits.memory_per_byte * max(map(len, requests))
        with Store(engine) as store:
            store.set_limits(memory_size=self._margin * min(memory, limits.most_memory_bytes))
            store.set_fuel(limits.most_fuel)
            handle = Linker(engine).instantiate(store, component).get_func(store, "handle")
            assert handle is not None
            for request in requests:
                store.set_fuel(self._margin * min(limits.fuel + limits.fuel_per_byte * len(request), limits.most_fuel))
                try:
                    replies.append(handle(store, request))
                    handle.post_return(store)
                except WasmtimeError as trap:
                    raise Stopped(*_cause(str(trap)), len(replies)) from None
        return replies


def _cause(trap: str) -> tuple[Fault, str]:
    """wasmtime's component interface gives a trap only as text."""
    if "all fuel consumed" in trap:
        return Fault.LOOPED, "it ran past its limit on work, as an endless loop would"
    if "call stack exhausted" in trap:
        return Fault.MEMORY, "it recursed too deeply"
    if _IN_SYSTEM_CALL.search(trap):
        return Fault.OUTSIDE, "it asked for a file, the network, a clock or randomness, and a scorer has none"
    if "alloc" in trap or "out of bounds" in trap:
        return Fault.MEMORY, "it ran out of memory"
    return Fault.RAISED, "it crashed the interpreter"
