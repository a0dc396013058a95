"""Builds the WebAssembly guest from the source in `guest/`, and keeps it compiled, once a machine."""

import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path
from wasmtime import Config, Engine, WasmtimeError, wat2wasm
from wasmtime._bindings import wasmtime_config_async_stack_size_set
from wasmtime.component import Component

from evalledger.commitments.digests import sha256_hex
from evalledger.ledger.scorers.collector_clock import stop_collector_clock
from evalledger.ledger.system.files import file_lock, make_folder, write_durably
from evalledger.ledger.system.progress import progress
from evalledger.schemas.errors import Unsupported

COMPONENTIZE_PY = "0.26.0"
"""It holds the guest's CPython, so another release may give other scores. Change `GUEST_VERSION` with it."""

STACK_BYTES = 32 << 20
"""So much that the guest's own limits on recursion come first. Those are the same on every processor."""


def cache_folder() -> Path:
    """Holds machine code that is loaded as it is, so it must be the user's own."""
    return Path(os.environ.get("EVALLEDGER_CACHE") or user_cache_path("evalledger", appauthor=False)).absolute()


def load_guest(folder: Path) -> tuple[Engine, Component]:
    """The guest that is cached in `folder`, which is built first if need be. Raises `Unsupported` if that fails."""
    engine, sources = _engine(), _sources()
    identity = (sources, COMPONENTIZE_PY, importlib.metadata.version("wasmtime"), sys.platform, platform.machine())
    path = folder / f"guest-{sha256_hex(repr(identity).encode())[:24]}.cwasm"
    if component := _cached(engine, path):
        return engine, component
    try:
        make_folder(folder, 0o700)
        (lock := folder / "guest.lock").touch()
        # One process builds while the others wait. Where there is no lock, each builds and the last file stays.
        with progress("Building the scorer runtime (once on this machine)"), file_lock(lock, wait=True):
            if not (component := _cached(engine, path)):
                component = Component(engine, _build(sources))
                write_durably(path, bytes(component.serialize()), 0o600)
    except (OSError, WasmtimeError) as error:
        remedy = "Set EVALLEDGER_CACHE to a folder that you can write to."
        raise Unsupported(f"the scorer runtime cannot be built in {folder}: {error}. {remedy}") from None
    return engine, component


def _engine() -> Engine:
    config = Config()
    config.consume_fuel = True
    config.cranelift_nan_canonicalization = True
    config.wasm_relaxed_simd_deterministic = True
    config.max_wasm_stack = STACK_BYTES
    # wasmtime wants this to be the larger, though nothing here is asynchronous, and Config has no property for it.
    wasmtime_config_async_stack_size_set(config.ptr(), 2 * STACK_BYTES)
    return Engine(config)


def _sources() -> dict[str, bytes]:
    guest = files("evalledger.ledger.scorers") / "guest"
    sources = {name: (guest / name).read_bytes() for name in ("app.py", "world.wit", "fixed_hashes.wat")}
    # Not used by componentize-py, but a change to it must give the cached guest a new name.
    sources["collector_clock.txt"] = (files("evalledger.ledger.scorers") / "collector_clock.py").read_bytes()
    return {**sources, "driver.py": (files("evalledger.verify.tasks.scorer") / "driver.py").read_bytes()}


def _cached(engine: Engine, path: Path) -> Component | None:
    """None also if the file is cut short, or was compiled for another processor."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError, WasmtimeError):
        status = path.stat()
        if sys.platform == "win32" or (status.st_uid in (0, os.getuid()) and not status.st_mode & 0o022):
            return Component.deserialize_file(engine, str(path))
    return None


def _build(sources: dict[str, bytes]) -> bytes:
    if (found := importlib.metadata.version("componentize-py")) != COMPONENTIZE_PY:
        raise Unsupported(f"scores are defined by componentize-py {COMPONENTIZE_PY}, but {found} is installed")
    with tempfile.TemporaryDirectory(prefix="evalledger-guest-") as name:
        folder = Path(name)
        for filename, content in sources.items():
            (folder / filename).write_bytes(content)
        (folder / "fixed_hashes.cpython-315-wasm32-wasi.so").write_bytes(wat2wasm(sources["fixed_hashes.wat"].decode()))
        # componentize-py would link in whatever it finds in the current environment, so it is shown an empty one.
        (folder / "empty/lib/site-packages").mkdir(parents=True)
        environment = {**os.environ, "VIRTUAL_ENV": str(folder / "empty"), "RUST_BACKTRACE": "0"}
        command = [sys.executable, "-P", "-c", "from componentize_py import script; script()"]
        command += ["-d", "world.wit", "-w", "guest", "componentize", "--stub-wasi", "app", "-o", "guest.wasm"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise Unsupported(f"componentize-py could not build the scorer runtime: {done.stderr.strip()[-2000:]}")
        return stop_collector_clock((folder / "guest.wasm").read_bytes())
