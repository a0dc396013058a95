"""Model cards, the observed hashes of a model's files, and receipts of sandboxed runs."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from evalledger.schemas.primitives import Count, Digest, Hex32, Name, Record, Text


class ModelCard(Record, omit_defaults=True):
    """A ScrolIQ model card. `development_truth` names the parts of the public development truth that were used."""

    schema_version: Literal[1]
    name: Name
    author: Text
    checkpoint_sha256: Hex32
    training_data: list[Text]
    held_out_excluded: bool
    inference_script: Text
    license: Text
    checkpoint_path: Text | None = None
    inference_config: Annotated[dict[str, Any], Meta(min_length=1)] | None = None
    tasks: list[Name] | None = None
    stochastic: bool | None = None
    random_seed: int | None = None
    training_run_url: Text | None = None
    inference_run_url: Text | None = None
    development_truth: list[Name] | None = None


class Observed(Record):
    """The hashes of the files that a card names, taken by whoever committed. Null where a file was not there."""

    checkpoint_sha256: Hex32 | None
    inference_script_sha256: Hex32 | None


class RunLimits(Record):
    seconds: Count
    memory_bytes: Count
    output_bytes: Count


class RunReceipt(Record):
    """One run of a card's script in the sandbox. Hashes of folders are those of their file lists."""

    sandbox: Text
    checkpoint_sha256: Hex32
    inference_script_sha256: Hex32
    inference_config_sha256: Hex32
    code_sha256: Hex32
    inputs_sha256: Hex32
    output_sha256: Hex32 | None
    limits: RunLimits
    exit_status: int | None
    milliseconds: Count


class Declaration(Record):
    """`declaration.json`, sealed beside truth or predictions: where the committed data came from."""

    source: Digest | None
    observed: Observed | None
    run: RunReceipt | None
