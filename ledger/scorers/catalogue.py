"""The scorers that ship with the product, by name."""

from importlib.resources import files

from evalledger.schemas.errors import BadInput, Problem

_FOLDER = files("evalledger.ledger.scorers") / "shipped"


def shipped_names() -> list[str]:
    names = (each.name for each in _FOLDER.iterdir()) if _FOLDER.is_dir() else ()
    return sorted(name.removesuffix(".py") for name in names if name.endswith(".py") and not name.startswith("_"))


def shipped_source(name: str) -> str:
    """With line feeds for line ends, so that a checkout's habits cannot change the rules."""
    if name not in shipped_names():
        raise BadInput(Problem(f"no scorer is called {name!r}", remedy=f"Choose from: {', '.join(shipped_names())}."))
    return (_FOLDER / f"{name}.py").read_text("utf-8")
