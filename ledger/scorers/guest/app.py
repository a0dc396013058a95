"""The guest's main module. It runs once, at build time, and every scorer starts from a snapshot of the result.

WebAssembly is what confines a scorer: the guest imports nothing, and any system call stops it. The refusals here only
add the scorer's line to that.
"""

import builtins
import gc
import importlib.machinery
import io
import os
import random
import sys
import time
from contextlib import suppress

import wit
from driver import FILENAME, Breach, Driver

# The guest has no files, so only what is imported now exists later. That includes what these import on demand.
MODULES = """
    __future__ _strptime abc annotationlib array ast base64 binascii bisect calendar cmath codecs collections
    collections.abc colorsys contextlib copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools
    graphlib hashlib heapq html html.entities html.parser inspect io ipaddress itertools json keyword logging math
    numbers operator os.path pathlib pprint random re reprlib shlex statistics string string.templatelib struct textwrap
    tokenize tomllib traceback types typing unicodedata urllib.parse warnings weakref xml.etree.ElementTree
    gzip zlib encodings.ascii encodings.cp437 encodings.cp1250 encodings.cp1251 encodings.cp1252 encodings.latin_1
    encodings.raw_unicode_escape encodings.unicode_escape encodings.utf_8_sig encodings.utf_16 encodings.utf_16_be
    encodings.utf_16_le encodings.utf_32 encodings.utf_32_be encodings.utf_32_le
"""
CLOCKS = "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time process_time_ns sleep"


class Silence(io.TextIOBase):
    def write(self, text):
        return len(text)


def refusal(what):
    def refuse(*_, **__):
        raise Breach("outside", f"it asked for {what}, and a scorer has none")

    return refuse


def audit(event, _):
    if event == "open" or event.startswith("os."):
        refusal("a file")()


def serial_id(value, address=id, seen={}):  # noqa: B006
    """Addresses differ between builds, so a scorer is given serial numbers."""
    if sys._getframe(1).f_code.co_filename != FILENAME:
        return address(value)
    return seen.setdefault(address(value), (len(seen) + 1, value))[0]


def fixed_seed(self, a=None, version=2, seed=random.Random.seed):
    seed(self, 0 if a is None else a, version)


def resolve_lazy_imports():
    done = set()
    while pending := sorted(sys.modules.keys() - done):
        done.update(pending)
        for module in map(sys.modules.get, pending):
            for name in list(getattr(module, "__dict__", ())):
                with suppress(ImportError, AttributeError):
                    getattr(module, name)


@wit.guest
class Exports(wit.WorldExports):
    def handle(self, request):
        if not drivers:
            # Not at build time, because componentize-py still needs files after this module has run.
            sys.meta_path[:] = [importlib.machinery.BuiltinImporter, importlib.machinery.FrozenImporter]
            sys.stdout = sys.stderr = Silence()
            sys.addaudithook(audit)
            drivers.append(Driver())
        return drivers[0].handle(request)


if sys.flags.hash_randomization or hash(object()) != 1:
    raise RuntimeError("fixed_hashes.wat has had no effect")
if sys.version_info[:2] != (3, 15):
    raise RuntimeError(f"the guest must be CPython 3.15, not {sys.version}")

drivers = []
for name in MODULES.split():
    importlib.import_module(name)
resolve_lazy_imports()
for name in CLOCKS.split():
    setattr(time, name, refusal("a clock"))
os.urandom = random._urandom = refusal("randomness")
os.environ.clear()
random.Random.seed = fixed_seed
random.seed = random._inst.seed
builtins.id = serial_id
# Collections then fall at the same points in every build, and leave the snapshot's pages shared.
gc.collect()
gc.freeze()
