"""Random life cycles through the real API, beside a model that shares no code with the rules.

python -m thorough.machine [--examples 300] [--shrink]
"""

import argparse
import itertools
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from evalledger.ledger.audit.targets import verify
from evalledger.schemas import entries
from evalledger.schemas.errors import Refused
from evalledger.verify.lifecycle.admission import admit
from evalledger.verify.lifecycle.state import lookup_keys
from evalledger.verify.record.codec import subject_of, submission_message
from support.challenge import Challenge, Clock
from support.dishonest import GOOD, POOR, START, TRUTH, key_of

KEYS = {"ada": key_of("ada"), "bob": key_of("bob")}
NAMES = ["a", "b", "c", "d"]
names, signers, answers = (st.sampled_from(each) for each in (NAMES, list(KEYS), [TRUTH, GOOD, POOR]))
DEADLINE_HOUR = 3


@dataclass
class Entered:
    name: str
    author: str
    answers: list
    order: str
    marks: set
    retired: bool = False


def contends(entered):
    return not (entered.retired or entered.marks & {"replaced", "late", "not-blind"})


class LifeCycle(RuleBasedStateMachine):
    @initialize(
        kind=st.sampled_from(["blind", "timed", "prospective", "public"]),
        feedback=st.booleans(),
        limit=st.sampled_from([None, 2]),
        invited=st.booleans(),
        sealed=st.sampled_from([True, True, True, False]),
    )
    def publish(self, kind, feedback, limit, invited, sealed):
        self.public, self.prospective = kind == "public", kind == "prospective"
        self.feedback, self.limit, self.invited = feedback and not self.prospective, limit, invited
        self.hour, self.deadline = 0, DEADLINE_HOUR if kind in ("timed", "prospective") else None
        self.truths, self.entered, self.owners, self.enrolled = [], [], {}, set()
        self.closed_at = None
        self.ended = self.revealed = self.disclosed = self.any_score = self.any_final = False
        self.scratch, self.clock = tempfile.TemporaryDirectory(), Clock(START)
        self.challenge = Challenge(
            Path(self.scratch.name),
            clock=self.clock,
            home=self.scratch.name,
            visibility="public" if self.public else "private_blind",
            prospective=self.prospective,
            feedback="scores" if self.feedback else "none",
            closes_at=self.deadline and (START + timedelta(hours=self.deadline)).isoformat(),
            max_submissions=limit,
            split="none",
            opening_hours=1,
            enrolment="invited" if invited else "open",
        )
        self.ledger = self.challenge.ledger
        if sealed:
            self.seal()

    @property
    def closed(self):
        return self.ended or self.revealed or (self.deadline is not None and self.hour >= self.deadline)

    @property
    def exposed(self):
        return self.public or self.revealed

    @property
    def superseded(self):
        """A team's contenders but the last."""
        teams = [each for each in self.entered if each.author != "operator" and contends(each)]
        return [each for place, each in enumerate(teams) if any(o.author == each.author for o in teams[place + 1 :])]

    def counts(self, entered):
        return contends(entered) and not any(entered is each for each in self.superseded)

    @property
    def must_wait(self):
        """Whether a hash-only submission that would rank still has time to open."""
        awaited = any(each.marks == {"unopened"} and self.counts(each) for each in self.entered)
        closed_at = min(hour for hour in (self.hour, self.deadline, self.closed_at) if hour is not None)
        return awaited and self.hour == closed_at and not (self.any_final or self.exposed)

    def latest(self, name):
        return next((each for each in reversed(self.entered) if each.name == name), None)

    def attempt(self, allowed, action, *arguments, **options):
        """What the model forbids records nothing: it is refused, or taken for a retry. All else is accepted."""
        size = self.ledger.store.database.size()
        try:
            action(*arguments, **options)
        except Refused as refusal:
            assert not allowed, refusal.code  # noqa: PT017
        assert allowed or self.ledger.store.database.size() == size
        return allowed

    def note_scores(self, entered):
        final = self.closed or self.exposed
        due = [each for each in entered if self.exposed or not final or self.counts(each)]
        if any("unopened" not in each.marks for each in due):
            self.any_score, self.any_final = True, self.any_final or final

    @rule()
    def seal(self):
        if self.attempt(not self.truths and (self.closed or not self.prospective), self.challenge.seal):
            self.truths.append(TRUTH)

    @rule(name=names, signer=signers)
    def enrol(self, name, signer):
        allowed = signer not in self.enrolled and self.owners.get(name, signer) == signer
        if self.attempt(allowed, self.ledger.enrol, "birds", name, str(KEYS[signer].verifier)):
            self.enrolled.add(signer)
            self.owners[name] = signer

    @rule(name=names, codes=answers, late=st.booleans())
    def submit(self, name, codes, late):
        if self.attempt(self.may_submit(name, "operator", late), self.challenge.submit, name, codes, late=late):
            self.enter(name, "operator", codes, hidden=False)
            self.note_scores(self.entered[-1:] if self.public else [])

    @rule(name=names, codes=answers, signer=signers, hidden=st.booleans())
    def submit_signed(self, name, codes, signer, hidden):
        allowed = self.may_submit(name, signer, True) and (signer in self.enrolled or not self.invited)
        allowed &= not (hidden and (self.closed or self.public))
        options = {"hash_only": hidden, "late": self.closed}
        if self.attempt(allowed, self.challenge.submit_signed, name, KEYS[signer], codes, **options):
            self.enter(name, signer, codes, hidden)

    def may_submit(self, name, author, late):
        daily = self.feedback and not (self.public or self.closed or author == "operator")
        return (
            bool(self.truths or self.prospective)
            and (late or not self.closed)
            and self.owners.get(name, author) == author
            and not (self.latest(name) and (self.closed or self.disclosed))
            and sum(each.author == author for each in self.entered) != self.limit
            and not (daily and sum(each.author == author for each in self.entered) >= 5)
        )

    def enter(self, name, author, codes, hidden):
        facts = {"not-blind": self.revealed or self.disclosed, "late": self.closed, "open": self.public}
        order = next((order for order, holds in facts.items() if holds), "adaptive" if self.any_score else "blind")
        if self.latest(name):
            self.latest(name).marks.add("replaced")
        marks = ({order} & {"late", "not-blind"}) | ({"unopened"} if hidden else set())
        self.entered.append(Entered(name, author, codes, order, marks))
        self.owners[name] = author

    @precondition(lambda self: self.entered)
    @rule(data=st.data(), mark=st.sampled_from(["withdrawn", "disqualified", "opened"]), signer=st.none() | signers)
    def annotate(self, data, mark, signer):
        entered = self.latest(data.draw(st.sampled_from([each.name for each in self.entered])))
        name, fresh = entered.name, mark not in entered.marks
        if mark == "opened":
            if self.attempt("unopened" in entered.marks and self.closed, self.challenge.open, name):
                entered.marks ^= {"unopened", *(["opened-late"] if self.any_final or self.revealed else [])}
        elif mark == "withdrawn" and signer:
            if self.attempt(fresh and entered.author == signer, self.challenge.withdraw_signed, name, KEYS[signer]):
                entered.marks.add(mark)
                entered.retired |= not self.closed
        else:
            action = self.ledger.withdraw if mark == "withdrawn" else self.ledger.disqualify
            entitled = mark == "disqualified" or entered.author == "operator"
            if self.attempt(fresh and entitled, action, "birds", name, reason="why"):
                entered.marks.add(mark)
                entered.retired |= not self.closed

    @rule(hours=st.integers(-1, 2))
    def wait(self, hours):
        """A clock that goes back is clamped to the benchmark's own last entry, so one is made first."""
        if hours < 0:
            self.ledger.rotate_key()
            name = f"bystander-{self.ledger.store.database.size()}"
            self.ledger.enrol("birds", name, str(key_of(name).verifier))
        self.hour += max(hours, 0)
        self.clock.now = START + timedelta(hours=self.hour + min(hours, 0))

    @rule(hour=st.integers(2, 6))
    def extend(self, hour):
        allowed = not self.closed and self.deadline is not None and hour > self.deadline
        if self.attempt(allowed, self.ledger.extend, "birds", START + timedelta(hours=hour), reason="why"):
            self.deadline = hour

    @rule()
    def score(self):
        allowed = self.truths and (not self.must_wait if self.closed else self.public or self.feedback)
        if self.attempt(bool(allowed), self.ledger.score, "birds", yes=True):
            self.note_scores(self.entered)

    @precondition(lambda self: len(self.entered) > 1)
    @rule(step=st.sampled_from(["close", "disclose", "reveal"]))
    def move_on(self, step):
        if step == "close":
            self.close()
        elif step == "disclose":
            self.disclosed |= self.attempt(not self.exposed, self.ledger.disclose, "birds", reason="why")
        else:
            self.reveal()

    def close(self):
        if self.attempt(not (self.ended or self.revealed), self.ledger.close, "birds"):
            self.ended, self.closed_at = True, self.hour

    def reveal(self):
        allowed = bool(self.truths) and not (self.exposed or self.must_wait)
        self.revealed |= self.attempt(allowed, self.ledger.reveal, "birds")

    @precondition(lambda self: len(self.truths) < 3)
    @rule(codes=answers)
    def amend(self, codes):
        if self.attempt(bool(self.truths), self.challenge.amend, codes):
            self.truths.append(codes)
            self.note_scores(
                self.entered if self.exposed or (self.any_final if self.closed else self.any_score) else []
            )

    @invariant()
    def the_writers_slice_decides_as_the_whole_log_does(self):
        whole, subject = self.ledger.store.state("birds"), subject_of("birds")
        time = self.ledger.store.now(whole)

        def decision(state, body):
            try:
                return admit(state, subject, time, body)
            except Refused as refusal:
                return refusal.code

        for keys, bodies in itertools.groupby(probes(whole, time), lookup_keys):
            sliced = self.ledger.store.state_for("birds", *keys)
            for body in bodies:
                assert decision(sliced, body) == decision(whole, body), body

    def teardown(self):
        if hasattr(self, "ledger"):
            with self.scratch, self.challenge:
                self.audit()

    def audit(self):
        trust = {"key": str(self.ledger.store.keys[0]), "home": self.scratch.name}
        assert verify(self.ledger.folder, **trust).status == "pass"
        self.ledger.export("birds", before := self.challenge.folder / "before.zip")
        assert verify(before, **trust).status == ("incomplete" if self.any_score and not self.exposed else "pass")
        if self.must_wait:
            self.close()
            self.wait(1)
        self.reveal()
        self.ledger.export("birds", after := self.challenge.folder / "after.zip")
        verdict = verify(after, **trust)
        assert verdict.status == "pass"
        for truth, standings in zip(self.truths, verdict.benchmarks[0].leaderboard.standings, strict=False):
            rows = sorted(standings.rows, key=lambda row: row.entry)
            assert [(row.name, row.order, set(row.reasons), row.estimate, row.rank) for row in rows] == self.rows(truth)

    def rows(self, truth):
        for each in self.superseded:
            each.marks.add("superseded")

        def accuracy(each):
            right = sum(answer == label for answer, label in zip(each.answers, truth, strict=True))
            return None if "unopened" in each.marks else right / len(truth)

        def rank(each):
            return 1 + sum(accuracy(other) > accuracy(each) for other in self.entered if not other.marks)

        return [(e.name, e.order, e.marks, accuracy(e), None if e.marks else rank(e)) for e in self.entered]


def probes(state, time):
    """Entries of each kind that has a name or an author, for every name and author."""
    nonce, zero, summary = "0" * 32, entries.ZERO_HASH, entries.Summary(1.0, None, 8, 0, True)
    finals = (False, True) if state.is_public else (False,)  # a sealed final score is judged on the whole log
    for name, key in itertools.product(NAMES, [None, *KEYS.values()]):
        author = str(key.verifier) if key else entries.OPERATOR
        fields = {"name": name, "author": author, "sequence": state.sequences.get(author, 0) + 1}
        fields |= {"commitment": zero, "hash_only": False}
        signature = key and key.sign(submission_message(publication=state.publication_hash, **fields)).hex()
        yield entries.Submission(nonce, **fields, signature=signature, late=state.is_closed(time), failure=None)
        if key:
            yield entries.Enrolled(nonce, name, author)
    for index, submission in state.submissions.items():
        about = (nonce, submission.name, index)
        yield from (
            entries.Opened(*about),
            entries.Withdrawal(*about, "why", None),
            entries.Disqualification(*about, "why"),
        )
        yield from (entries.Score(*about, version, final, summary, zero) for version in (1, 2) for final in finals)


def run(examples, steps=40, shrink=False):
    """Shrinking a failure takes minutes, so it is done only on request."""
    chosen = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen["phases"] = [Phase.generate, *([Phase.shrink] if shrink else [])]
    run_state_machine_as_test(LifeCycle, settings=settings(max_examples=examples, stateful_step_count=steps, **chosen))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=300)
    parser.add_argument("--shrink", action="store_true")
    arguments = parser.parse_args()
    run(arguments.examples, shrink=arguments.shrink)
    print(f"{arguments.examples} life cycles agree with the model")
