"""Flags made from the tasks' settings."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

import typer
from msgspec import inspect

from evalledger.schemas.errors import BadInput
from evalledger.verify.tasks.interface import NO_FLAG, Task
from evalledger.verify.tasks.registry import Setting, described_fields, offered_tasks, settings_among

_TYPES: dict[type, type] = {
    inspect.BoolType: bool,
    inspect.StructType: bool,
    inspect.IntType: int,
    inspect.FloatType: float,
}


def _flags_for(tasks: list[Task]) -> Any:
    """A group of options, with a method `manifest_keys`."""
    settings = [setting for setting in settings_among(tasks) if _has_flag(setting)]
    fields: list[tuple[str, Any, None]] = []
    for setting in settings:
        users = ", ".join(task.name for task in tasks if setting.name in task.settings.__struct_fields__)
        fields += _fields(setting, f" For {users}.")
    namespace = {"manifest_keys": lambda flags: _keys(settings, vars(flags))}
    return dataclasses.make_dataclass("SettingFlags", fields, namespace=namespace)


def _has_flag(setting: Setting) -> bool:
    return getattr(inspect.type_info(setting.annotation), "extra", None) != NO_FLAG


def _fields(setting: Setting, users: str, prefix: str = "") -> Iterator[tuple[str, Any, None]]:
    """A nested setting is a switch, with one more flag for each of its fields. A list is text with commas."""
    name, kind = prefix + setting.name, setting.kind
    given: Any = Literal[*kind.values] if isinstance(kind, inspect.LiteralType) else _TYPES.get(type(kind), str)
    metavar = "A,B,..." if isinstance(kind, inspect.ListType) else None
    flag, text = f"--{name.replace('_', '-')}", setting.description + users
    yield (
        name,
        Annotated[given | None, typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Settings of tasks")],
        None,
    )
    for part in described_fields(kind.cls) if isinstance(kind, inspect.StructType) else ():
        yield from _fields(part, "", f"{name}_")


def _keys(settings: Iterable[Setting], flags: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    keys = {}
    for setting in settings:
        name, kind = prefix + setting.name, setting.kind
        value = flags[name]
        if isinstance(kind, inspect.StructType):
            parts = _keys(described_fields(kind.cls), flags, f"{name}_")
            value = parts if parts or value else None
        elif isinstance(kind, inspect.ListType) and value is not None:
            try:
                value = [_TYPES.get(type(kind.item_type), str)(part.strip()) for part in value.split(",")]
            except ValueError as error:
                raise BadInput(f"--{name.replace('_', '-')} takes numbers, such as 0.05,0.1") from error
        if value is not None:
            keys[setting.name] = value
    return keys


SettingFlags: Any = _flags_for(offered_tasks())
