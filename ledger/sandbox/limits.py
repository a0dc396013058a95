"""The resource limits of a sandboxed run, and its reasons for failure."""

from dataclasses import dataclass
from enum import StrEnum

from evalledger.schemas.errors import BadInput, Problem

LARGEST = {"seconds": 1 << 31, "memory_bytes": 1 << 50, "output_bytes": 1 << 50}
LARGEST_COUNT = 1 << 22


@dataclass(frozen=True)
class Limits:
    seconds: int = 3600
    memory_bytes: int = 4 << 30
    output_bytes: int = 1 << 30
    output_files: int = 100_000
    """Folders count too."""
    processes: int = 1024
    """Threads count too, as they do for the kernel."""
    log_bytes: int = 16 << 10
    """How much of the end of stdout and stderr is kept. A script may print more."""

    def __post_init__(self) -> None:
        problems = []
        for name, value in vars(self).items():
            largest = LARGEST.get(name, LARGEST_COUNT)
            if not 1 <= value <= largest:
                problems.append(Problem(f"the limit on {name.replace('_', ' ')} must be from 1 to {largest:,}"))
        if problems:
            raise BadInput(problems)


class Failure(StrEnum):
    """Why a run gave no predictions. These words go on the public record, so none of them is the script's own."""

    CRASH = "the script ended with an error"
    TIME = "the script exceeded the time limit"
    MEMORY = "the script exceeded the memory limit"
    PROCESSES = "the script exceeded the limit on processes"
    OUTPUT_SIZE = "the output exceeded the size limit"
    OUTPUT_FILES = "the output exceeded the limit on files"
    NO_OUTPUT = "the script wrote no output"
    IRREGULAR_OUTPUT = "the output holds something other than readable, plainly named, regular files"
    INVALID_OUTPUT = "the output is not valid predictions"
