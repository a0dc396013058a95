"""Gets the one table out of a folder, a zip or a gzip file."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

from evalledger.ledger.inputs.folders import walk
from evalledger.ledger.inputs.tables.findings import listed
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.verify.common.archives import Archive

MAX_FILE_BYTES = 16 << 30
MAX_PACKING_RATIO = 200

_ALWAYS_UNPACKED = 64 << 20
_WORKBOOK_PARTS = frozenset(["[Content_Types].xml", "mimetype", "xl/workbook.xml"])
_IMAGE = re.compile(r"(?i)\.(png|tiff?|bmp|gif|jpe?g|nii|nii\.gz|nrrd|mha)$")
_BESIDE_A_TABLE = re.compile(r"(?i)(^|/)(\.|(readme|licen[cs]e|metadata|description)(\.\w+)?$)|\.(md|pdf|py|ipynb|r)$")


def file_in_folder(folder: str) -> str:
    files = walk(Path(folder)).files
    return files[_only_table(files, folder)]


def is_plain_zip(data: bytes) -> bool:
    """A workbook is a zip too."""
    if not data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return False
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    except zipfile.BadZipFile, ValueError, NotImplementedError:
        return False


def unzip(data: bytes, file: str) -> tuple[bytes, str]:
    """The table's bytes, and the path to show for it."""
    try:
        archive = Archive(io.BytesIO(data))
        name = _only_table(archive.names, file)
        _require_within(archive.size(name), _limit(data), file)
        with archive.open(name) as member:
            return member.read(), f"{file}/{name}"
    except Malformed as error:
        raise BadInput(Problem(str(error), file, remedy="Zip the table again.")) from error


def gunzip(data: bytes, file: str) -> bytes:
    limit, unpacked = _limit(data), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while unpacked.tell() <= limit and unpacked.write(stream.read(1 << 20)):
                pass
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(Problem(f"is a damaged gzip file ({error})", file, remedy="Compress it again.")) from error
    _require_within(unpacked.tell(), limit, file)
    return unpacked.getvalue()


def _only_table(names: Collection[str], container: str) -> str:
    tables = sorted(name for name in names if len(names) == 1 or not _BESIDE_A_TABLE.search(name))
    if 2 * sum(bool(_IMAGE.search(name)) for name in tables) > len(tables):
        remedy = "To score them as segmentation masks, pass --task masks. Otherwise give a table."
        raise BadInput(Problem(f"holds images, not a table: {listed(tables, 3)}", container, remedy=remedy))
    if len(tables) != 1:
        which = f": {listed(sorted(names), 5)}" if names else ""
        raise BadInput(Problem(f"holds {len(names)} files{which}", container, remedy="Give the one table."))
    return tables[0]


def _limit(packed: bytes) -> int:
    return min(MAX_FILE_BYTES, max(_ALWAYS_UNPACKED, MAX_PACKING_RATIO * len(packed)))


def _require_within(size: int, limit: int, file: str) -> None:
    if size > limit:
        raise BadInput(Problem(f"unpacks to more than {limit:,} bytes", file, remedy="Unpack it first."))
