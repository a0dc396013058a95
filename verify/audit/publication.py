"""Audit step 8: check a publication's artifacts, and that its rules match its manifest."""

import msgspec

from evalledger.commitments.digests import check_file_list, encode_file_list
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.verify.audit.findings import Findings
from evalledger.verify.common.json_input import convert_contract, parse_document
from evalledger.verify.lifecycle.manifest import contradictions
from evalledger.verify.record.artifacts import Material, read_artifact
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.registry import manifest_type, task_of, with_implied_task


def check_publication(examiner: Examiner, findings: Findings) -> bool:
    """Check the file lists, the items and the manifest. Returns whether the items can be relied on."""
    rules, entry = examiner.rules, examiner.state.publication.index
    for listing in filter(None, (rules.frozen, *rules.development_truth.values())):
        with findings.catching("artifact-malformed", entry):
            read_file_list(examiner.material, listing)
    with findings.catching("artifact-malformed", entry):
        if len(examiner.items) != rules.item_count:
            raise Malformed("the items are not as many as the rules say")
        if rules.items:
            task_of(rules).check_items(rules, examiner.items)
        if examiner.manifest_bytes is not None:
            _check_manifest(examiner.manifest_bytes, examiner)
        return True
    return False


def read_file_list(material: Material, listing: Digest) -> list[ListedFile]:
    data = read_artifact(material, listing, "a list of frozen files")
    try:
        files = msgspec.json.decode(data, type=list[ListedFile])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Malformed(f"not a file list: {error}") from error
    check_file_list(files)
    if encode_file_list(files) != data:
        raise Malformed("the file list is not canonical JSON")
    return files


def _check_manifest(data: bytes, examiner: Examiner) -> None:
    document = with_implied_task(parse_document(data, "the manifest"))
    manifest = convert_contract(document, manifest_type(), "the manifest")
    fields = list(contradictions(document, examiner.rules))
    if manifest.regions and Items.of(region.id for region in manifest.regions).data != examiner.items.data:
        fields.append("regions")
    if isinstance(manifest.items, list) and Items.of(sorted(manifest.items)).data != examiner.items.data:
        fields.append("items")
    if fields:
        raise Refused("manifest-mismatch", f"the published rules differ from the manifest in {', '.join(fields)}")
