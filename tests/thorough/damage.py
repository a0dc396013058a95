"""Change every byte of a small bundle and every cell of a small database, in turn.

    python -m thorough.damage [--share 0.01] [--only zip|members|resigned|cells|pages]

An audit may then fail, be incomplete, or pass with the very same verdict. Anything else is listed, with exit status 1.
"""

import argparse
import random
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from evalledger.ledger.audit.targets import verify
from evalledger.ledger.store.database import SCHEMA
from evalledger.schemas.bundle import ENVELOPE
from evalledger.schemas.entries import Anchor
from support.dishonest import DEADLINE, POOR, Operator, key_of, zipped

FLIPS = (0x01, 0x80)


def every_kind_of_entry():
    operator, ada = Operator().until("sealed", closes_at=DEADLINE.isoformat(), file={}), key_of("ada")
    operator.submit("good")
    operator.enrol("ada", ada)
    operator.submit("ada", POOR, key=ada, hash_only=True)
    operator.extend("2030-06-01T00:00:00.000000Z")
    operator.rotate()
    operator.add(Anchor, 5, "git", "a" * 40)
    operator.close()
    operator.open("ada")
    operator.disclose()
    operator.score("good")
    operator.withdraw("ada", ada)
    operator.disqualify("ada")
    operator.amend()
    operator.reveal()
    return operator


def edit_database(folder, sql, parameters=None):
    """Run `sql` with no trigger, type or constraint in its way, and leave the schema as it was."""

    def run(*statements):
        with closing(sqlite3.connect(folder / "ledger.db", isolation_level=None)) as connection:
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA writable_schema = ON")
            for statement, values in statements:
                connection.executescript(statement) if values is None else connection.execute(statement, values)

    tables = {text.split()[2]: text for text in SCHEMA if text.startswith("CREATE TABLE")}
    triggers = {text.split()[2]: text for text in SCHEMA if text.startswith("CREATE TRIGGER")}
    define = "UPDATE sqlite_schema SET sql = ? WHERE name = ?"
    loose = {
        name: text.replace(" NOT NULL", "").replace(" STRICT", "").replace(" CHECK (id = 0)", "")
        for name, text in tables.items()
    }
    run(
        *((f"DROP TRIGGER {name}", None) for name in triggers),
        *((define, (text, name)) for name, text in loose.items()),
    )
    run((sql, parameters))
    run(*((text, None) for text in triggers.values()), *((define, (text, name)) for name, text in tables.items()))


def flipped(data, at, bits):
    return data[:at] + bytes([data[at] ^ bits]) + data[at + 1 :]


def other_values(value):
    yield from (each for each in (None, "", 100, -1, "x") if each != value)
    if isinstance(value, str):
        yield from (value.encode(), value + " ", value + "\0", value[:-1], value[:-1] + chr(ord(value[-1]) ^ 1))
    elif isinstance(value, bytes):
        yield from (value + b"\0", value[:-1], flipped(value, 0, 1), flipped(value, len(value) - 1, 1))


class Damage:
    """Each method yields its trials as a label and a function that returns a verdict."""

    def __init__(self, scratch):
        self.scratch, self.operator = Path(scratch), every_kind_of_entry()
        self.members = self.operator.signed_members(self.operator.members())
        self.folder = self.operator.folder(self.scratch / "ledger")
        self.database = (self.folder / "ledger.db").read_bytes()
        self.honest = self.operator.audit().as_json()
        assert self.honest["status"] == "pass"
        assert self._audit_database(self.database).as_json() == self.honest

    def zip(self):
        """The file itself, stored as we write it and deflated as a desktop would."""
        for method in (0, 8):
            data = zipped(self.members, method)
            for at in range(len(data)):
                for bits in FLIPS:
                    yield (method, at, bits), lambda d=data, a=at, b=bits: self._audit_file(flipped(d, a, b))

    def each_member(self, resign=False):
        """Each member's bytes inside a sound zip."""
        for name, data in self.members.items():
            for at in range(0 if resign and name == ENVELOPE else len(data)):
                for bits in FLIPS:
                    yield (name, at, bits), partial(self._audit_member, name, at, bits, resign)

    def resigned(self):
        """The same, with a statement that the key's holder signed afterwards."""
        return self.each_member(resign=True)

    def cells(self):
        """Here nothing but a failure will do."""
        with closing(sqlite3.connect(self.folder / "ledger.db")) as connection:
            cursors = {table: connection.execute(f"SELECT * FROM {table}") for table in ("entries", "head")}
            tables = {
                table: ([each[0] for each in rows.description], rows.fetchall()) for table, rows in cursors.items()
            }
        for table, (columns, rows) in tables.items():
            for row in rows:
                where = f"WHERE {columns[0]} = {row[0]}"
                yield (
                    (table, row[0], "deleted"),
                    partial(self._audit_database, self.database, f"DELETE FROM {table} {where}"),
                )
                for column, value in zip(columns, row, strict=True):
                    for other in other_values(value):
                        if column != columns[0] or isinstance(other, int):  # SQLite cannot hold any other row id
                            sql = f"UPDATE {table} SET {column} = ? {where}"
                            yield (
                                (table, row[0], column, other),
                                partial(self._audit_database, self.database, sql, [other]),
                            )

    def pages(self):
        """The bytes of `ledger.db`."""
        for at in range(len(self.database)):
            yield at, lambda a=at: self._audit_database(flipped(self.database, a, FLIPS[a % 2]))

    def _audit_file(self, data):
        (self.scratch / "bundle.zip").write_bytes(data)
        return self._verify(self.scratch / "bundle.zip")

    def _audit_member(self, name, at, bits, resign):
        members = self.members | {name: flipped(self.members[name], at, bits)}
        if resign:
            del members[ENVELOPE]
            members = self.operator.signed_members(members)
        return self.operator.audit(zipped(members))

    def _audit_database(self, data, *edit):
        (self.folder / "ledger.db").write_bytes(data)
        if edit:
            edit_database(self.folder, *edit)
        return self._verify(self.folder)

    def _verify(self, target):
        return verify(target, key=str(self.operator.first_key.verifier), home=self.scratch)


KINDS = {
    "zip": Damage.zip,
    "members": Damage.each_member,
    "resigned": Damage.resigned,
    "cells": Damage.cells,
    "pages": Damage.pages,
}


def run(damage, kind, share=1.0):
    """Returns the count of each status, and the trials that went wrong."""
    counts, wrong, chooser = Counter(), [], random.Random(kind)
    for label, trial in KINDS[kind](damage):
        if chooser.random() >= share:
            continue
        try:
            verdict = trial().as_json()
        except Exception as error:
            wrong.append((label, repr(error)))
            continue
        counts[verdict["status"]] += 1
        if (verdict["status"] == "pass" and verdict != damage.honest) or (
            kind == "cells" and verdict["status"] != "fail"
        ):
            wrong.append((label, verdict["status"]))
    return counts, wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--only", choices=KINDS, action="append")
    arguments, failed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as scratch:
        damage = Damage(scratch)
        sizes = len(zipped(damage.members)), len(zipped(damage.members, 8)), sum(map(len, damage.members.values()))
        print("{:,} bytes stored, {:,} deflated, {:,} in members;".format(*sizes), end=" ")
        print(f"{len(damage.operator.lines) * 8 + 2} cells in {len(damage.database):,} bytes of database")
        for kind in arguments.only or KINDS:
            counts, wrong = run(damage, kind, arguments.share)
            print(
                f"{kind}: {counts.total():,} changes, {dict(counts)}, {len(wrong)} wrong",
                *wrong[:20],
                sep="\n  ",
                flush=True,
            )
            failed |= bool(wrong)
    sys.exit(failed)


if __name__ == "__main__":
    main()
