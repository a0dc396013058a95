"""The fields of an Inspect log that an import reads."""

from typing import Any

from msgspec import Struct

type Scalar = str | bool | float | None


class Part(Struct, gc=False):
    type: str = "text"
    text: str = ""


class Message(Struct, gc=False):
    content: str | list[Part] = ""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if part.type == "text")


class Choice(Struct, gc=False):
    message: Message


class Output(Struct, gc=False):
    choices: list[Choice] = []
    completion: str = ""

    @property
    def text(self) -> str:
        return self.completion or (self.choices[0].message.text if self.choices else "")


class Score(Struct, gc=False):
    value: Scalar | list[Scalar] | dict[str, Scalar] = None


class Sample(Struct, gc=False):
    id: int | str
    epoch: int
    input: str | list[Message]
    target: str | list[str]
    choices: list[str] | None = None
    output: Output | None = None
    scores: dict[str, Score] | None = None


class Figure(Struct):
    value: float | None = None


class Summary(Struct):
    """The figures of one scorer, or of one key of its values, under one reducer."""

    name: str
    scorer: str | None = None
    reducer: str | None = None
    params: dict[str, Any] = {}
    metrics: dict[str, Figure] = {}


class Results(Struct):
    total_samples: int = 0
    scores: list[Summary] = []


class Config(Struct):
    epochs: int | None = None
    epochs_reducer: list[str] | None = None


class Spec(Struct):
    task: str
    model: str
    created: str = ""
    config: Config | None = None


class Step(Struct):
    solver: str
    params: dict[str, Any] = {}


class Plan(Struct):
    steps: list[Step] = []


class Log(Struct):
    status: str
    eval: Spec
    plan: Plan | None = None
    results: Results | None = None
    samples: list[Sample] | None = None
