"""A greedy team, under default settings, tries to read a sealed truth off the scores."""

import csv
import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from evalledger.ledger import BadInput, Ledger, Refused, evaluate, verify, write_site
from evalledger.verify.results.examiner import Examiner
from evalledger.verify.tasks.tables.splits import Sides
from support.challenge import Challenge, Clock
from support.dishonest import POOR, key_of
from support.shared import shared

N = 40
IDS = [f"item{n:03}" for n in range(N)]
LABELS = np.random.default_rng(3).integers(0, 2, N)


def table(labels, column="prediction", **more):
    return {"id": IDS[: len(labels)], column: ["ab"[label] for label in labels], **more}


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def ledger(clock):
    with Ledger.init(clock=clock) as ledger:
        yield ledger


def seal(ledger, benchmark="b", truth=None, **rules):
    truth = truth or table(LABELS, "label")
    ledger.publish({"id": benchmark, "task": "classification", "bootstrap_samples": 100} | rules, items=truth)
    return ledger.commit_truth(benchmark, truth)


def private_rows(ledger, benchmark="b", version=1):
    state = ledger.store.state(benchmark)
    return Sides.of(Examiner(state, ledger.store.material).truth(version).data, state.rules.item_count).private


def public_numbers(ledger, benchmark="b"):
    summaries = [line.body.summary for line in ledger.log(benchmark) if line.kind == "score"]
    return [value for each in summaries for value in (each.estimate, *(each.ci95 or ()))]


def test_flipping_answers_gains_nothing_on_the_final_rows(ledger, clock):
    seal(ledger, feedback="scores")

    def feedback(labels):
        entry = ledger.commit_predictions("b", table(labels), name="probe", author="team").entry
        ledger.score("b")
        return next(row.estimate for row in ledger.leaderboard("b").rows if row.entry == entry)

    blank = np.zeros(N, int)
    base, guess = feedback(blank), blank.copy()
    for row in range(N):
        if row == 4:
            with pytest.raises(Refused, match=r"5 submission.* in a day"):
                feedback(1 - blank)
        clock.advance(days=row % 5 == 4)
        guess[row] = feedback((np.arange(N) == row) * 1) > base
    private = private_rows(ledger)
    assert np.count_nonzero(~private) == 12
    assert (guess[~private] == LABELS[~private]).all()
    assert not guess[private].any()
    feedback(guess)
    ledger.close("b")
    assert ledger.score("b").recorded == 1
    ledger.reveal("b")
    assert verify(ledger.folder).rows[0].estimate == pytest.approx(np.mean(LABELS[private] == 0))


def test_the_digits_of_a_log_loss_do_not_spell_out_the_labels(ledger):
    _, *rows = csv.reader(shared("data/semeval2018-task12/truth.csv").read_text().splitlines())
    ids, labels = map(list, zip(*sorted(row[:2] for row in rows), strict=True))
    classes, n = sorted(set(labels)), len(ids)
    seal(ledger, truth={"id": ids, "label": labels}, primary_metric={"name": "log_loss"})
    weights = 2.0 ** -np.arange(30)

    def probe(start):
        """Each of 30 items moves the loss by its own power of two. Also returns the loss if none does."""
        odds = np.zeros(n)
        odds[start : start + 30] = weights[: n - start]
        second = 1 / (1 + np.exp(odds))
        return {"id": ids, classes[0]: 1 - second, classes[1]: second}, np.logaddexp(0, -odds).sum()

    def decoded(estimate, start):
        rest, bits = estimate * n - probe(start)[1] + weights[-1] / 2, []
        for weight in weights:
            bits.append(classes[int(rest >= weight)])
            rest -= weight * (rest >= weight)
        return bits

    for start in range(0, 420, 30):
        ledger.commit_predictions("b", probe(start)[0], name=f"probe{start // 60}", author="team")
    ledger.close("b")
    ledger.commit_predictions("b", probe(420)[0], name="late", author="team", late=True)
    assert ledger.score("b").recorded == 1
    assert all(value == float(f"{value:.4g}") for value in public_numbers(ledger))
    (sealed,) = [row for row in ledger.leaderboard("b").rows if row.estimate is not None]
    assert decoded(sealed.estimate, 390) != labels[390:420]
    ledger.reveal("b")
    rows = ledger.leaderboard("b").rows
    assert all(row.estimate is not None for row in rows)
    assert decoded(rows[0].estimate, 390) == labels[390:420]  # the attack works on all the digits


def test_a_drawn_split_keeps_groups_whole_and_differs_between_ledgers():
    truth, splits = table(LABELS, "label", patient=[n // 2 for n in range(N)]), set()
    for name in "xyz":
        with Ledger.init(name) as ledger:
            assert "12 public rows" in seal(ledger, truth=truth, feedback="scores", group_by="patient").notes[-1]
            private = private_rows(ledger)
            assert (private[::2] == private[1::2]).all()
            splits.add(private.tobytes())
    assert len(splits) > 1


def test_a_second_benchmark_keeps_the_split_and_counts_the_earlier_scores(ledger):
    seal(ledger, "first", feedback="scores")
    ledger.commit_predictions("first", table(1 - LABELS), name="probe")
    ledger.score("first")
    private = private_rows(ledger, "first")
    other = table(LABELS, "label", split=["public" if side else "private" for side in private])
    for name, truth, rules in (("other", other, {}), ("all", None, {"split": "none"})):
        with pytest.raises(Refused, match="first has the same answers"):
            seal(ledger, name, truth, **rules)
    seal(ledger, "part", table(LABELS[:35], "label"))
    assert (private_rows(ledger, "part") == private[:35]).all()
    assert ledger.commit_predictions("part", table(LABELS[:35]), name="informed").order == "adaptive"
    ledger.reveal("part")
    ledger.export("part", "part.zip")
    verdict = verify("part.zip", key=ledger.key)
    assert (verdict.status, verdict.rows[0].order, verdict.rows[0].scores_seen) == ("pass", "adaptive", 1)


def test_a_second_benchmark_cannot_give_feedback_on_the_final_rows_of_the_first(ledger):
    seal(ledger, "first")
    for name, rules in (("drawn", {}), ("practice", {"split": "none"})):
        with pytest.raises(Refused, match="first has the same answers"):
            seal(ledger, name, feedback="scores", **rules)
    seal(ledger, "second")
    ledger.commit_predictions("second", table(1 - LABELS), name="probe")
    ledger.close("second")
    with pytest.raises(BadInput, match="first has the same answers and is still open"):
        ledger.score("second")
    assert not ledger.store.state("second").has_final_score
    ledger.score("second", yes=True)
    assert ledger.commit_predictions("first", table(LABELS), name="informed").order == "adaptive"


def test_a_correction_keeps_the_split_and_asks_before_it_drops_items(ledger):
    seal(ledger, feedback="scores")
    private = private_rows(ledger)
    swapped = table(LABELS, "label", split=["public" if side else "private" for side in private])
    with pytest.raises(BadInput, match="moves 40 row"):
        ledger.amend("b", swapped, reason="typos")
    with pytest.raises(BadInput, match="lacks 37 of the 40 items"):
        ledger.amend("b", table(LABELS[:3], "label"), reason="typos")
    assert len(ledger.store.state("b").truths) == 1
    ledger.amend("b", table(LABELS[:-1], "label"), reason="typos", yes=True)
    assert (private_rows(ledger, version=2)[:-1] == private[:-1]).all()
    assert verify(ledger.folder).status == "pass"


def test_a_correction_says_how_many_answers_it_changes(ledger):
    seal(ledger)
    corrected = np.where(np.arange(N) < 3, 1 - LABELS, LABELS)
    assert (
        "The correction changes 3 of the 40 answers." in ledger.amend("b", table(corrected, "label"), reason="x").notes
    )


def test_the_next_step_is_the_reveal_if_no_submission_counts(ledger):
    seal(ledger)
    ledger.close("b")
    ledger.commit_predictions("b", table(LABELS), name="late", late=True)
    assert ledger.score("b").recorded == 0
    assert ledger.status("b").benchmarks[0].next == "ledger reveal b"


def test_the_operator_cannot_give_an_enrolled_team_a_second_rank(ledger):
    seal(ledger)
    ledger.enrol("b", "ada", str(key_of("ada").verifier))
    with pytest.raises(Refused, match="would rank twice"):
        ledger.commit_predictions("b", table(LABELS), name="second", author="ada")


def test_a_prospective_truth_brings_no_split(ledger, clock):
    rules = {"id": "b", "task": "classification", "prospective": True, "closes_at": clock.now + timedelta(hours=1)}
    ledger.publish(rules, items=table(LABELS, "label"))
    clock.advance(hours=2)
    with pytest.raises(BadInput, match="could pick the winner"):
        ledger.commit_truth("b", table(LABELS, "label", split=["public", "private"] * 20))


def test_feedback_on_regions_must_be_declared_as_practice(ledger):
    rules = {"id": "b", "task": "ink", "regions": [{"id": "r"}], "feedback": "scores"}
    with pytest.raises(BadInput, match="--split none"):
        ledger.publish(rules)
    ledger.publish(rules | {"split": "none"})


def test_neither_a_scheduled_score_nor_a_correction_publishes_final_scores(tmp_path, clock):
    deadline = clock.now + timedelta(hours=1)
    with Challenge(tmp_path, clock=clock, closes_at=deadline, feedback="scores", enrolment="open") as challenge:
        ledger = challenge.seal().ledger
        challenge.submit("good")
        challenge.submit_signed("rival", key_of("ada"), POOR, hash_only=True)
        ledger.score("birds")
        clock.advance(hours=2)
        challenge.amend()
        for action in (lambda: ledger.score("birds", yes=True), lambda: ledger.reveal("birds")):
            with pytest.raises(Refused, match="rival committed by hash alone"):
                action()
        challenge.open("rival")
        with pytest.raises(BadInput, match="would publish its final scores"):
            ledger.score("birds")
        assert not ledger.store.state("birds").has_final_score
        assert ledger.status().benchmarks[0].next == "ledger close birds"
        ledger.close("birds")
        assert ledger.score("birds").final


@pytest.mark.parametrize("why", ["holds the blind benchmark b", "is served"])
def test_evaluate_asks_where_others_read_the_ledger(cli, why):
    Path("truth.json").write_text(json.dumps([{"id": f"x{n}", "label": "ab"[n % 2]} for n in range(4)]))
    with Ledger.init() as ledger:
        seal(ledger) if "blind" in why else write_site(ledger, "site")
        size = ledger.store.database.size()
        assert why in cli("evaluate", "truth.json", "truth.json", expect=2).err
        assert ledger.store.database.size() == size
    cli("evaluate", "truth.json", "truth.json", "--yes")


def test_evaluate_says_which_rows_count():
    split = table(LABELS, "label", split=["public"] * 15 + ["private"] * 25)
    result = evaluate(split, {"m": table(LABELS)})
    assert any("25 private rows" in note for note in result.notes)
    assert result.leaderboard.standings[0].notes == ["25 of 40 items scored"]
    assert evaluate(split, {"m": table(LABELS)}, rules={"split": "none"}).rows[0].n == N
    mixed = evaluate(table(LABELS, "label", split=["train"] * 30 + ["test"] * 10), {"m": table(LABELS)})
    assert any("scored together (30 'train', 10 'test')" in note for note in mixed.notes)
    assert Path(mixed.ledger).name == ".ledger"
