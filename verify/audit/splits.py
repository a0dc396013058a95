"""Audit step 9: check that the split, the weights and the subtasks were fixed before the first submission."""

__lazy_modules__ = ["evalledger.verify.tasks.tables.splits"]

from evalledger.verify.audit.findings import Findings
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.tasks.registry import table_task_of
from evalledger.verify.tasks.tables.splits import EXCLUDED, Sides


def check_splits(examiner: Examiner, sound_versions: list[int], findings: Findings) -> None:
    state, rules = examiner.state, examiner.rules
    if 1 not in sound_versions or not table_task_of(rules):
        return

    def chosen_late(message: str, entry: int) -> None:
        if rules.rules_version > 1:
            findings.fail("split-changed", message, entry)
        else:  # format 1 allowed it, so the record is not wrong, and yet it does not show that the ranks are fair
            findings.incomplete("split-unfixed", message, entry)

    first, sealed_at = Sides.of(examiner.truth(1).data, rules.item_count), state.truths[0].index
    if EXCLUDED in examiner.truth(1).data:
        findings.fail("truth-partial", "the first truth leaves out items that the rules list", sealed_at)
    if (rules.split == "required" and not first.has_both_sides) or (rules.split == "none" and first.is_split):
        findings.fail("split-mismatch", f"the truth does not follow the rule `split: {rules.split}`", sealed_at)
    if first.is_split and rules.prospective:
        chosen_late("the split came with the truth, after the predictions", sealed_at)
    for version in sound_versions[1:]:
        later, entry = Sides.of(examiner.truth(version).data, rules.item_count), state.truths[version - 1].index
        if later.moved_since(first):
            chosen_late("a correction moves rows between public and private", entry)
        if later.reweighted_since(first):
            findings.fail("weights-changed", "a correction changes the weights or the subtasks of rows", entry)
