"""Step 8: the artifacts that a publication names, and whether its rules are the manifest's."""

import msgspec

from evalledger.commitments.digests import check_file_list, encode_file_list
from evalledger.schemas.errors import Malformed, Refused
from evalledger.schemas.manifest import Manifest
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.verify.audit.findings import Findings
from evalledger.verify.contracts import parse_contract
from evalledger.verify.examiner import Examiner
from evalledger.verify.items import Items
from evalledger.verify.material import Material, read_artifact
from evalledger.verify.resolution import contradictions, is_table_task


def check_publication(examiner: Examiner, findings: Findings) -> bool:
    """Returns whether the items can be relied on."""
    rules, entry = examiner.rules, examiner.state.publication.index
    for listing in filter(None, (rules.frozen, *rules.development_truth.values())):
        with findings.catching("artifact-malformed", entry):
            read_file_list(examiner.material, listing)
    with findings.catching("artifact-malformed", entry):
        if len(examiner.items) != rules.item_count:
            raise Malformed("the items are not as many as the rules say")
        if rules.items:
            examiner.items.check(in_order=is_table_task(rules.task))
        if rules.gates and rules.gates.keys() - set(examiner.items.ids):
            raise Malformed("the rules have a gate for a region that is not listed")
        if examiner.manifest_bytes is not None:
            _check_manifest(parse_contract(examiner.manifest_bytes, Manifest, "the manifest"), examiner)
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


def _check_manifest(manifest: Manifest, examiner: Examiner) -> None:
    fields = list(contradictions(manifest, examiner.rules))
    if manifest.regions and Items.of(region.id for region in manifest.regions).data != examiner.items.data:
        fields.append("regions")
    if isinstance(manifest.items, list) and Items.of(sorted(manifest.items)).data != examiner.items.data:
        fields.append("items")
    if fields:
        raise Refused("manifest-mismatch", f"the published rules differ from the manifest in {', '.join(fields)}")
