"""`settings.json` in a ledger's folder: how this copy behaves. None of it is part of the record."""

import msgspec

from evalledger.schemas.primitives import Record, Text


class Witness(Record, omit_defaults=True):
    url: Text
    key: Text | None = None


class AnchorTargets(Record, omit_defaults=True):
    """The only hosts and repositories that a ledger contacts to anchor itself."""

    authorities: list[Text] = msgspec.field(default_factory=list)
    witnesses: list[Witness] = msgspec.field(default_factory=list)
    repositories: list[Text] = msgspec.field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.authorities or self.witnesses or self.repositories)


class Settings(Record, omit_defaults=True):
    anchor: AnchorTargets = msgspec.field(default_factory=AnchorTargets)
    """Used on the close and before the reveal."""
    vault_store: Text | None = None
    """The `s3://bucket/prefix` that holds the vault's files, if they are not in the folder."""
