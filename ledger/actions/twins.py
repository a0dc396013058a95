"""Find twins, which are benchmarks of one ledger that share answers, and record what one gives away of another."""

from collections.abc import Iterable, Iterator, Mapping

from evalledger.ledger.store.store import Store
from evalledger.ledger.store.writer import Transaction, new_nonce
from evalledger.schemas.entries import Disclosure, Link
from evalledger.schemas.errors import Refused
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.state import BenchmarkState
from evalledger.verify.record.artifacts import DATA, decode_opening
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.items import Items
lazy from evalledger.ledger.inputs.leaks import Answers
lazy from evalledger.ledger.inputs.settled import Settled
lazy from evalledger.verify.results.examiner import Examiner

_REVEALED_ELSEWHERE = "its truth is revealed in another benchmark of this ledger"
MOST = 0.5


def answers_in(rules: Rules, items: Items, settled: Settled, digests: Mapping[str, str]) -> Answers:
    arrays = {name: content for name, content in settled.files.items() if isinstance(content, bytes)}
    return Answers(rules, items, arrays, digests)


def answers_of(store: Store, state: BenchmarkState, version: int) -> Answers:
    examiner, commitment = Examiner(state, store.material), state.truths[version - 1].body.commitment
    return Answers(state.rules, examiner.items, examiner.truth(version).data, data_digests(store, commitment))


def find_twins(store: Store, rules: Rules, answers: Answers, *, public: bool) -> Iterator[tuple[BenchmarkState, float]]:
    """The other benchmarks, public or sealed ones, that share answers with this truth.

    With each comes the share of the sealed side's answers that the public side gives away.
    """
    for state in store.states():
        if state.rules.id != rules.id and state.is_public == public:
            theirs = (answers_of(store, state, version) for version in range(1, len(state.truths) + 1))
            shares = (answers.share_known_from(each) if public else each.share_known_from(answers) for each in theirs)
            if share := max(shares, default=0):
                yield state, share


def data_digests(store: Store, commitment: str) -> dict[str, str]:
    data = store.material.opening(commitment)
    files = decode_opening(data).files if data else []
    return {file.path.removeprefix(DATA): file.sha256 for file in files if file.path.startswith(DATA)}


def check_twins(store: Store, rules: Rules, answers: Answers, *, public: bool) -> bool:
    """Refuse a truth that would be both sealed and public in this ledger, which may be served or shared whole.

    Returns whether most of a truth about to be sealed has been revealed in another benchmark.
    """
    revealed = False
    for twin, share in find_twins(store, rules, answers, public=not public):
        if public:
            raise Refused(
                "truth-sealed-elsewhere",
                f"this truth, or part of it, is sealed in {twin.rules.id}, and would become public here",
                "Use a ledger of its own for this, with --ledger DIR.",
            )
        if twin.rules.visibility == "public":
            raise Refused(
                "truth-public-elsewhere",
                f"this truth, or part of it, is public in {twin.rules.id}, so anyone who reads this ledger has it",
                "Run the blind benchmark in a ledger of its own: ledger init --ledger DIR",
            )
        revealed |= share >= MOST
    return revealed


def disclose_twins(store: Store, transaction: Transaction, benchmarks: Iterable[str]) -> list[str]:
    """Record a disclosure in each, since nothing is blind against a truth that this ledger has revealed."""
    notes = []
    for benchmark in benchmarks:
        state = store.state_for(benchmark)
        if not (state.is_public or state.disclosures):
            transaction.append(subject_of(benchmark), Disclosure(new_nonce(), _REVEALED_ELSEWHERE, None, None), state)
            notes.append(
                f"Recorded a disclosure in {benchmark}: {_REVEALED_ELSEWHERE}. Later submissions will not rank."
            )
    return notes


def link_twin(store: Store, transaction: Transaction, benchmark: str, other: str) -> None:
    state = store.state_for(benchmark)
    if state.rules.rules_version > 1 and other not in state.linked:
        transaction.append(subject_of(benchmark), Link(new_nonce(), other), state)
