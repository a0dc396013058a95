"""Region results from an external scorer: their checks, and their mean."""

from collections.abc import Iterator
from itertools import islice

from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.schemas.regions import RegionResults, RunHashes
from evalledger.schemas.report import Measurement, Provenance
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.common.json_input import MAX_PROBLEMS, parse_contract
from evalledger.verify.tasks.interface import Candidate, Scored
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.regions.aggregate import Outcome, aggregate, primary_of

REGION_RESULTS = "region_results.json"
STALE_PROVENANCE = "stale-provenance"

_MISSING = Outcome("missing", {}, "the region results do not mention this region")


def parse_region_results(
    data: bytes, rules: Rules, items: Items, model_name: str | None, file: str | None = None
) -> RegionResults:
    """Raises `BadInput`, with the JSON path of each breach of the contract."""
    results = parse_contract(data, RegionResults, file)
    breaches = islice(_breaches(results, rules, items, model_name), MAX_PROBLEMS)
    if problems := [Problem(message, file, path=path) for path, message in breaches]:
        raise BadInput(problems)
    return results


def measure_region_results(results: RegionResults, rules: Rules, items: Items) -> Measurement:
    outcomes = dict.fromkeys(items.ids, _MISSING)
    for region in results.regions:
        outcomes[region.id] = Outcome(region.status, region.metrics or {}, region.reason)
    in_every_region = set(outcomes[items.ids[0]].metrics)
    for outcome in outcomes.values():
        in_every_region.intersection_update(outcome.metrics)
    return aggregate(rules, outcomes, in_every_region)


def stale_hashes(results: RegionResults, verified: Provenance) -> list[str]:
    """The verified hashes that the results do not repeat."""
    stated = results.provenance
    return [key for key in RunHashes.__struct_fields__ if not stated or getattr(stated, key) != getattr(verified, key)]


def _breaches(results: RegionResults, rules: Rules, items: Items, model_name: str | None) -> Iterator[tuple[str, str]]:
    for key, expected in (("model", model_name), ("dataset", rules.id), ("task", rules.task.settings["task"])):
        if expected not in (None, getattr(results, key)):
            yield f"$.{key}", f"these results are for {key} {getattr(results, key)}, not {expected}"
    primary = primary_of(rules)[0]
    known, seen = set(items.ids), set()
    for index, region in enumerate(results.regions):
        if region.id not in known:
            yield f"$.regions[{index}].id", f"the manifest has no region {region.id}"
        elif region.id in seen:
            yield f"$.regions[{index}].id", f"region {region.id} is repeated"
        seen.add(region.id)
        if region.status == "ok" and primary not in (region.metrics or ()):
            yield f"$.regions[{index}].metrics", f"the primary metric {primary} is missing"
        if (region.status == "failed") != (region.reason is not None):
            yield f"$.regions[{index}].reason", "a failed region needs a reason, and an ok one has none"


class ExternalScorer:
    def __init__(self, rules: Rules, items: Items) -> None:
        self._rules, self._items = rules, items

    def score(self, candidate: Candidate) -> Scored:
        if list(candidate.attachments) != [REGION_RESULTS]:
            raise Malformed(f"an external scorer's report has exactly one attachment, {REGION_RESULTS}")
        data, card = candidate.attachments[REGION_RESULTS], candidate.card
        try:
            results = parse_region_results(data, self._rules, self._items, card.name if card else None, REGION_RESULTS)
        except BadInput as error:
            raise Malformed("; ".join(map(str, error.problems))) from error
        stale = card is not None and (candidate.provenance is None or stale_hashes(results, candidate.provenance))
        measurement = measure_region_results(results, self._rules, self._items)
        return Scored(measurement, {REGION_RESULTS: data}, [STALE_PROVENANCE] if stale else [])
