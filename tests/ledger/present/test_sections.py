"""A report's sections say the same in the terminal and on a page, and the rules page follows the settings."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from evalledger.ledger import verify
from evalledger.ledger.present.pages import rulebook
from evalledger.ledger.present.pages.site import Site
from evalledger.verify.tasks.classification.task import Classification
from evalledger.verify.tasks.sections import Score, Scores, Section, Table
from support import regions
from support.pages import CLASSES, IDS, Page, contest, finish, truth
from support.scored_tables import noisy_classifier


def both(cli, ledger, entry):
    """What the page and the terminal say of the submission `a`."""
    page = Page(Site(ledger.store).get(f"benchmarks/birds/submissions/{entry}.html").content)
    return page.text, " ".join(cli("report", "birds", "a").out.split())


def test_classification_is_drawn_with_scikit_learns_figures(cli, ledger):
    labels, scores = noisy_classifier(np.random.default_rng(0), len(IDS), len(CLASSES))
    sealed = {"id": IDS, "label": [CLASSES[code] for code in labels]}
    scores[0] *= 1.01
    ledger.publish({"id": "birds", "task": "classification", "review": {}}, items=sealed)
    ledger.commit_truth("birds", sealed)
    columns = dict(zip(CLASSES, scores.T.tolist(), strict=True))
    entry = ledger.commit_predictions("birds", {"id": IDS} | columns, name="a").entry
    finish(ledger)
    predicted = scores.argmax(axis=1)
    matrix = metrics.confusion_matrix(labels, predicted)
    precision, recall, f1, support = metrics.precision_recall_fscore_support(labels, predicted, average=None)
    found = (predicted != labels)[np.argsort(-stats.entropy(scores, axis=1))[:40]].sum()
    for text in both(cli, ledger, entry):
        assert "1 row of probabilities did not sum to 1" in text
        assert f"20% 40 {found} " in text
        for at, name in enumerate(CLASSES):
            assert f"{name} {' '.join(map(str, matrix[at]))}" in text
            assert f"{name} {precision[at]:.4f} {recall[at]:.4f} {f1[at]:.4f} {support[at]}" in text


def test_regression_is_drawn_and_audited_with_scipys_figures(cli, ledger, tmp_path):
    values, noise = np.random.default_rng(0).normal(size=(2, len(IDS)))
    sealed, predicted = {"id": IDS, "value": values.tolist()}, values + noise
    ledger.publish({"id": "birds", "task": "regression"}, items=sealed)
    ledger.commit_truth("birds", sealed)
    entry = ledger.commit_predictions("birds", {"id": IDS, "value": predicted.tolist()}, name="a").entry
    finish(ledger)
    rmse = metrics.root_mean_squared_error(values, predicted)
    for text in both(cli, ledger, entry):
        assert f"rmse {rmse:.4f}" in text
        assert f"kendall_tau {stats.kendalltau(values, predicted).statistic:.4f}" in text
    cli("export", "birds", "--out", tmp_path / "b.zip")
    verdict = verify(tmp_path / "b.zip")
    assert (verdict.status, verdict.rows[0].estimate) == ("pass", pytest.approx(rmse, abs=1e-12))


def test_any_sections_of_a_task_are_drawn_as_text_and_cut_short(cli, ledger, monkeypatch):
    scores = [Score(name=f"case-{at:03}", value=1 - at / 200, n=7) for at in range(120)]
    sections = [
        Section(title="<b>Remark</b>", note="only <i>words</i>"),
        Table(title="Levels", columns=["Level", "Loss", "n"], rows=[(f"<q{at}>", 0.5, None) for at in range(120)]),
        Scores(
            title="Cases", part="Case", metric="m", higher_is_better=True, scores=scores, overall=0.7, overall_ci95=None
        ),
    ]
    monkeypatch.setattr(Classification, "sections", lambda *_: sections)
    page, terminal = both(cli, ledger, contest(ledger, {"a": 10})["a"])
    for text in (page, terminal):
        assert all(each in text for each in ("<b>Remark</b> only <i>words</i>", "<q0> 0.5000 -", "case-119"))
        assert not any(each in text for each in ("<q119>", "case-000"))
    assert ("first 100 of 120" in page, "worst 100 of 120" in page, terminal.count("and 70 more")) == (True, True, 2)


def test_nested_settings_and_notes_get_a_line_each(ledger):
    gated = [{"id": "top_left", "max_prediction_components": 1}, {"id": "r2", "min_largest_component_fraction": 0.9}]
    rules, _ = regions.benchmark("segmentation", gated, tolerance_voxels=2)
    assert sorted(dict(rulebook.terms(rules))["Gates"]) == [
        "r2: min largest component fraction 0.9",
        "top_left: max prediction components 1",
    ]
    deadline = datetime.now(UTC) + timedelta(days=1)
    contest(ledger, {"a": 10}, reveal=False, closes_at=deadline)
    ledger.close("birds")
    ledger.score("birds")
    ledger.amend("birds", {column: values[:180] for column, values in truth().items()}, reason="blurred", yes=True)
    ledger.reveal("birds")
    contest(ledger, {}, benchmark="cells", reveal=False, classes=["x", "y"], review={"budgets": [0.1, 0.5]})
    site = Site(ledger.store)
    said = ("Closed early", "UTC. 180 of 200 items scored.", "The earlier truth and its standings stay on record.")
    assert Page(site.get("benchmarks/birds/").content).says_in_order(*said)
    assert "Review Budgets: 0.1, 0.5 Repeats: 1,000 Seed: 20260912" in Page(site.get("benchmarks/cells/").content).text
