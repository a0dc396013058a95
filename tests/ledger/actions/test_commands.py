"""What the commands print, refuse and leave alone."""

import io
import json
import zipfile
from pathlib import Path

import pytest


def rows(cli):
    return {(row["name"], row["entry"]): row for row in cli("leaderboard", "b", "--json").json["rows"]}


def refusal(cli, *arguments, expect=1):
    return cli(*arguments, "--json", expect=expect).json["error"]


def test_status_leads_through_the_cycle(cli, publish):
    publish(truth=False)
    filled = {"TRUTH_FILE": "truth.csv", "FILE": "wrong1.csv", "NAME": "m"}
    verbs = []
    while not Path("b.zip").exists():
        words = cli("status", "--json").json["benchmarks"][0]["next"].split()[1:]
        verbs.append(words[0])
        cli(*(filled.get(word, word) for word in words), *(["--yes"] if words[0] == "reveal" else []))
    assert verbs == ["commit", "commit", "close", "score", "reveal", "export"]


def test_all_blind_orders(cli, publish):
    publish("--feedback", "scores", "--split", "none")
    cli("commit", "predictions", "b", "wrong2.csv", "--name", "first")
    interim = cli("score", "b", "--json").json
    assert (interim["final"], interim["rows"][0]["estimate"]) == (False, 0.8333)
    assert cli("commit", "predictions", "b", "wrong1.csv", "--name", "second", "--json").json["order"] == "adaptive"
    cli("close", "b")
    assert refusal(cli, "commit", "predictions", "b", "wrong0.csv", "--name", "third")["code"] == "late-undeclared"
    cli("commit", "predictions", "b", "wrong0.csv", "--name", "third", "--late")
    cli("reveal", "b", "--yes")
    cli("commit", "predictions", "b", "wrong0.csv", "--name", "fourth", "--late")
    cli("export", "b", "--out", "b.zip")
    found = [(r["name"], r["order"], r["rank"], r["estimate"]) for r in cli("verify", "b.zip", "--json").json["rows"]]
    assert found == [
        ("second", "adaptive", 1, 11 / 12),
        ("first", "blind", 2, 10 / 12),
        ("third", "late", None, 1),
        ("fourth", "not-blind", None, 1),
    ]


def test_score_waits_for_the_close_and_says_so(cli, publish):
    publish()
    cli("commit", "predictions", "b", "wrong1.csv", "--name", "m")
    assert "ledger close b" in cli("score", "b", expect=1).err
    assert refusal(cli, "report", "b", "m")["code"] == "unscored"
    assert refusal(cli, "compare", "b", "m", "m")["code"] == "still-open"


def test_a_replaced_submission_stays_visible_and_counts(cli, publish):
    publish("--max-submissions", "2")
    first = cli("commit", "predictions", "b", "wrong0.csv", "--name", "m", "--json").json["entry"]
    assert cli("commit", "predictions", "b", "wrong3.csv", "--name", "m", "--json").json["replaces"] == first
    assert refusal(cli, "commit", "predictions", "b", "wrong1.csv", "--name", "n")["code"] == "too-many-submissions"
    assert (
        refusal(cli, "commit", "predictions", "b", "wrong1.csv", "--name", "m", "--author", "t")["code"] == "name-taken"
    )
    cli("commit", "predictions", "b", "wrong1.csv", "--name", "n", "--author", "t")
    cli("close", "b")
    cli("score", "b")
    assert rows(cli)["m", first]["estimate"] is None
    cli("reveal", "b", "--yes")
    assert (rows(cli)["m", first]["reasons"], rows(cli)["m", first]["estimate"]) == (["replaced"], 1)
    assert cli("report", "b", f"m@{first}", "--json").json["rank_eligible"] is False


def test_missing_rows_are_refused_or_recorded_as_failures(cli, publish, snapshot):
    publish()
    Path("short.csv").write_text("".join(Path("wrong0.csv").read_text().splitlines(keepends=True)[:-2]))
    before = snapshot()
    assert "--allow-missing" in cli("commit", "predictions", "b", "short.csv", "--name", "m", expect=2).err
    assert snapshot() == before
    assert "will not be ranked" in cli("commit", "predictions", "b", "short.csv", "--name", "m", "--allow-missing").err
    cli("reveal", "b", "--yes")
    report = cli("report", "b", "m", "--json").json
    assert (report["estimate"], report["n"], len(report["failures"]), report["rank_eligible"]) == (
        10 / 12,
        12,
        2,
        False,
    )


def test_bad_input_lists_every_problem_and_changes_nothing(cli, publish, snapshot):
    publish()
    Path("bad.csv").write_text(Path("wrong0.csv").read_text().replace("i3,b", "i3,zebra") + "i0,a\nstranger,a\n")
    before = snapshot()
    for command in (["check", "b", "bad.csv"], ["commit", "predictions", "b", "bad.csv", "--name", "m"]):
        problems = refusal(cli, *command, expect=2)["problems"]
        assert {(each["file"], each["line"]) for each in problems} >= {("bad.csv", 5), ("bad.csv", 14), ("bad.csv", 15)}
    assert snapshot() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["commit", "predictions", "b", "absent.csv", "--name", "m"],
        ["commit", "predictions", "b", "wrong0.csv", "--name", "=SUM(A1)"],
        ["commit", "predictions", "b", "wrong0.csv", "--name", "m\n"],
        ["commit", "predictions", "b", "wrong0.csv", "--name", "m\udcff"],
        ["commit", "predictions", "nowhere", "wrong0.csv", "--name", "m"],
        ["commit", "predictions", "b\udcff", "wrong0.csv", "--name", "m"],
        ["disclose", "b", "--reason", "two\nlines"],
        ["disclose", "b", "--reason", ""],
        ["disclose", "b", "--reason", "x", "--occurred-at", "2020-01-01"],
        ["withdraw", "b", "nobody", "--reason", "x"],
        ["withdraw", "b", "no\udcffbody", "--reason", "x"],
        ["enrol", "b", "team", "not-a-key"],
        ["export", "b", "--out", "truth.csv"],
        ["export", "b", "--out", "no/such/folder.zip"],
        ["export", "b", "--out", "a.age", "--auditor", "age1nonsense"],
        ["publish", "--id", "c", "--task", "classification", "--items", "truth.csv", "--metric", "rmse", "--yes"],
        ["publish", "--id", "c", "--task", "classification", "--items", "truth.csv", "--resamples", "1", "--yes"],
        ["publish", "--id", "c", "--task", "regression", "--items", "truth.csv", "--failure-value", "nan", "--yes"],
        ["publish", "--id", "c", "--task", "none", "--max-submissions", str(2**60), "--yes"],
        ["publish", "--id", "c d", "--task", "none", "--yes"],
        ["publish", "--id", "c", "--task", "none", "--title", "\udcff", "--yes"],
        ["publish", "--id", "c", "--task", "none", "--closes-at", "tomorrow", "--yes"],
        ["publish", "--id", "c", "--task", "none", "--prospective", "--yes"],
        ["publish", "truth.csv", "--yes"],
        ["show", "99"],
        ["prove", "99"],
        ["verify", "absent.zip"],
        ["verify", "--key", "nonsense"],
        ["verify", "--since", "truth.csv"],
        ["verify", "--trust", "truth.csv"],
    ],
)
def test_bad_arguments_exit_2(cli, publish, snapshot, arguments):
    publish()
    before = snapshot()
    assert refusal(cli, *arguments, expect=2)["code"] == "bad-input"
    assert snapshot() == before


def test_publish_and_reveal_ask_first(cli, publish, monkeypatch):
    publish()
    command = ["publish", "--id", "c", "--task", "classification", "--items", "truth.csv"]
    for answer, status in (("", 2), ("n\n", 2), ("y\n", 0)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert "such as i0, i1, i10" in cli(*command, expect=status).err
    monkeypatch.setattr("sys.stdin", io.StringIO("no\n"))
    assert "the truth of b" in cli("reveal", "b", expect=2).err
    assert cli("status", "b", "--json").json["benchmarks"][0]["phase"] == "open"


def test_a_manifest_is_kept_as_given_and_flags_may_only_add(cli, tables):
    cli("init")
    text = '{ "task": "classification", "id": "b", "items": "truth.csv",\n "primary_metric": {"name": "mcc"} }'
    Path("manifest.json").write_text(text)
    assert "$.primary_metric.name" in cli("publish", "manifest.json", "--metric", "accuracy", "--yes", expect=2).err
    rules = cli("publish", "manifest.json", "--seed", 2**70, "--yes", "--json").json["rules"]
    assert (rules["bootstrap_seed"], rules["task"]["settings"]["classes"], rules["bootstrap_samples"]) == (
        str(2**70),
        ["a", "b"],
        2000,
    )
    assert refusal(cli, "publish", "manifest.json", "--yes")["code"] == "duplicate-publication"
    cli("export", "b", "--out", "b.zip")
    with zipfile.ZipFile("b.zip") as bundle:
        assert text.encode() in map(bundle.read, bundle.namelist())
    cli("verify", "b.zip")


def test_ids_that_differ_only_in_case_are_refused(cli, publish):
    publish()
    assert refusal(cli, "publish", "--id", "B", "--task", "none", "--yes")["code"] == "duplicate-publication"


def test_ids_that_give_labels_away_are_refused_when_blind(cli):
    cli("init")
    Path("truth.csv").write_text("id,label\n" + "".join(f"{c}/{n}.jpg,{c}\n" for c in ("cat", "dog") for n in range(9)))
    command = ["publish", "--id", "b", "--task", "classification", "--items", "truth.csv", "--yes"]
    assert "give their labels away" in cli(*command, expect=2).err
    cli(*command, "--visibility", "public")


def test_the_truth_cannot_be_frozen(cli, tables):
    cli("init")
    command = ["publish", "--id", "b", "--task", "classification", "--freeze", ".", "--yes"]
    assert "holds the truth" in cli(*command, "--items", "truth.csv", expect=2).err
    cli(*command, "--items", "wrong0.csv", "--classes", "a,b")
    assert refusal(cli, "commit", "truth", "b", "truth.csv")["code"] == "truth-exposed"


def test_one_truth_is_never_both_sealed_and_public(cli, publish):
    publish()
    assert refusal(cli, "evaluate", "truth.csv", "wrong1.csv")["code"] == "truth-sealed-elsewhere"
    cli("evaluate", "truth.csv", "wrong1.csv", "--ledger", "other")
    cli("publish", "--id", "b", "--task", "classification", "--items", "truth.csv", "--yes", "--ledger", "other")
    assert refusal(cli, "commit", "truth", "b", "truth.csv", "--ledger", "other")["code"] == "truth-public-elsewhere"


def test_frozen_files(cli, publish):
    Path("code").mkdir()
    Path("code/score.py").write_bytes(b"one\ntwo\n")
    publish("--freeze", "code")
    cli("close", "b")
    cli("check", "b")
    cli("export", "b", "--out", "b.zip")
    cli("verify", "b.zip", "--frozen", ".")
    cli("verify", "b.zip", "--frozen", "code")
    Path("code/score.py").write_bytes(b"one\r\ntwo\r\n")
    assert "code/score.py differs from the frozen file only in its line ends" in cli("check", "b", expect=1).out
    Path("code/score.py").write_bytes(b"three")
    assert refusal(cli, "score", "b")["code"] == "frozen-changed"
    assert cli("verify", "b.zip", "--frozen", ".", "--json", expect=1).json["findings"][0]["code"] == "frozen-changed"
    Path("code/score.py").unlink()
    cli("verify", "b.zip", "--frozen", ".", expect=3)
    cli("score", "b")


def test_task_none_orders_any_files(cli):
    cli("init")
    cli("publish", "--id", "b", "--task", "none", "--yes")
    Path("phantom.txt").write_text("what is really inside")
    Path("reading/e\u0301").mkdir(parents=True)
    Path("reading/e\u0301/page.txt").write_text("what we saw")
    Path("reading/.DS_Store").write_text("clutter")
    cli("commit", "truth", "b", "phantom.txt")
    cli("commit", "predictions", "b", "reading", "--name", "lab")
    assert refusal(cli, "score", "b")["code"] == "nothing-to-score"
    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "b.zip")
    (row,) = cli("verify", "b.zip", "--json").json["rows"]
    assert (row["order"], row["estimate"], row["rank"]) == ("blind", None, None)
    with zipfile.ZipFile("b.zip") as bundle:
        openings = [json.loads(bundle.read(name)) for name in bundle.namelist() if name.startswith("openings/")]
    paths = {file["path"] for opening in openings for file in opening["files"]}
    assert paths == {"data/phantom.txt", "data/\u00e9/page.txt", "declaration.json"}


def test_bundles_are_deterministic(cli, publish):
    publish()
    cli("commit", "predictions", "b", "wrong1.csv", "--name", "m")
    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "one.zip")
    cli("export", "b", "--out", "two.zip")
    assert Path("one.zip").read_bytes() == Path("two.zip").read_bytes()


def test_a_split_keeps_private_rows_for_the_final_score(cli, tables):
    header, *lines = Path("truth.csv").read_text().splitlines()
    marked = [f"{line},{'public' if n < 4 else 'private'}" for n, line in enumerate(lines)]
    Path("truth.csv").write_text("\n".join([f"{header},split", *marked]))
    cli("init")
    cli("publish", "--id", "b", "--task", "classification", "--items", "truth.csv", "--feedback", "scores", "--yes")
    cli("commit", "truth", "b", "truth.csv")
    cli("commit", "predictions", "b", "wrong3.csv", "--name", "m")
    assert [(row["estimate"], row["n"]) for row in cli("score", "b", "--json").json["rows"]] == [(0.25, 4)]
    cli("close", "b")
    Path("unsplit.csv").write_text("\n".join([header, *lines]))
    cli("amend", "b", "unsplit.csv", "--reason", "a typo")
    assert [(row["estimate"], row["n"]) for row in cli("score", "b", "--json").json["rows"]] == [(1, 8)]
    cli("verify")


def test_rows_and_sample_read_back(cli, publish):
    publish()
    assert cli("sample", "b").out.splitlines()[:2] == ["id,prediction", "i0,"]
    Path("predictions.zip").write_bytes(b"")
    with zipfile.ZipFile("predictions.zip", "w") as archive:
        archive.write("wrong1.csv", "run/predictions.csv")
        archive.writestr("__MACOSX/._predictions.csv", "clutter")
    cli("commit", "predictions", "b", "predictions.zip", "--name", "m")
    assert cli("report", "b", "m", "--rows", "--json").json["rows"][0] == {"id": "i0", "prediction": "b"}
    cli("reveal", "b", "--yes")
    assert cli("report", "b", "m", "--rows", "--json").json["rows"][0]["label"] == "a"


def test_users_text_stays_text(cli, publish):
    publish("--title", "[bold]\u202eevil")
    cli("commit", "predictions", "b", "wrong1.csv", "--name", "m")
    cli("disqualify", "b", "m", "--reason", "=cmd|<b>x</b>")
    assert "[bold]\\u202eevil" in cli("leaderboard", "b").out
    assert ",=cmd" not in cli("leaderboard", "b", "--format", "csv").out
    assert "=cmd\\|\\<b\\>x" in cli("leaderboard", "b", "--format", "markdown").out


def test_the_ledger_is_found_upward_or_by_name(cli, publish, monkeypatch, tmp_path):
    publish()
    key = cli("key").out
    Path("deep/down").mkdir(parents=True)
    monkeypatch.chdir("deep/down")
    assert cli("key").out == key
    monkeypatch.chdir(tmp_path.parent)
    assert "ledger init" in cli("key", expect=2).err
    assert cli("key", "--ledger", tmp_path).out == cli("--ledger", tmp_path / ".ledger", "key").out == key


def test_demo_leaves_the_user_alone(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LEDGER_DIR", str(tmp_path / "mine"))
    verdicts = cli("demo", "--json").json
    assert (verdicts["honest"]["status"], verdicts["forged"]["findings"][0]["code"]) == ("pass", "truth-mismatch")
    assert not list(tmp_path.iterdir())


def test_items_cannot_be_frozen_in_their_class_folders(cli, tables):
    for n in range(12):
        for folder in (f"test/{'ab'[n % 2]}", "flat", "train/a", "train/b"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            Path(folder, f"i{n}.jpg").write_text(f"{folder}{n}")
    cli("init")
    command = ["publish", "--id", "b", "--task", "classification", "--items", "truth.csv", "--yes", "--freeze"]
    assert "named after its class" in cli(*command, "test", expect=2).err
    cli(*command, "flat", "--freeze", "train")


def test_much_of_a_sealed_truth_is_as_bad_as_all_of_it(cli, publish):
    publish()
    for name in ("truth.csv", "wrong0.csv"):
        Path(f"part-{name}").write_text("".join(Path(name).read_text().splitlines(keepends=True)[:10]))
    for arguments in (["truth.csv", "wrong0.csv", "--classes", "b,a"], ["part-truth.csv", "part-wrong0.csv"]):
        assert refusal(cli, "evaluate", *arguments)["code"] == "truth-sealed-elsewhere"
    Path("other.csv").write_text("id,label\n" + "".join(f"i{n},{'ab'[n // 6]}\n" for n in range(12)))
    cli("evaluate", "other.csv", "wrong0.csv", "--yes")


def test_a_truth_column_beside_a_models_output_is_not_scored(cli, tables):
    lines = Path("truth.csv").read_text().splitlines()[1:]
    Path("output.csv").write_text("id,label,resnet\n" + "".join(f"{line},a\n" for line in lines))
    assert "--prediction-column" in cli("evaluate", "truth.csv", "output.csv", expect=2).err
    done = cli("evaluate", "truth.csv", "output.csv", "--prediction-column", "resnet", "--ledger", "my ledger")
    assert "0.5000" in done.out
    assert done.out.endswith("--ledger 'my ledger'\n")


def test_a_reviewer_extracts_what_was_verified(cli, publish):
    publish()
    cli("commit", "predictions", "b", "wrong1.csv", "--name", "m", "--author", "team")
    cli("export", "b", "--out", "sealed.zip")
    for target, out in (("sealed.zip", "from-bundle"), (".ledger", "from-folder")):
        cli("verify", target, "--extract", out)
        assert not list(Path(out).iterdir())
    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "b.zip")
    assert "team" in cli("verify", "b.zip", "--extract", "out").out
    for ours, theirs in (("truth-1/truth.csv", "truth.csv"), ("submissions/3-m/predictions.csv", "wrong1.csv")):
        assert set(Path("out/b", ours).read_text("utf-8-sig").split()) == set(Path(theirs).read_text().split())
    assert json.loads(Path("out/b/submissions/3-m/report-1.json").read_bytes())["estimate"] == 11 / 12
    cli("init", "--ledger", "stranger")
    cli("verify", "b.zip", "--key", cli("key", "--ledger", "stranger").out.strip(), "--extract", "never", expect=1)
    assert not Path("never").exists()


def test_a_truth_revealed_in_one_benchmark_is_disclosed_in_the_others(cli, publish):
    publish()
    Path("larger.csv").write_text(Path("truth.csv").read_text() + "".join(f"j{n},a\n" for n in range(30)))

    def seal(benchmark, truth="truth.csv"):
        cli("publish", "--id", benchmark, "--task", "classification", "--items", truth, "--yes")
        cli("commit", "truth", benchmark, truth)

    def order(benchmark, name, path="truth.csv"):
        return cli("commit", "predictions", benchmark, path, "--name", name, "--json").json["order"]

    seal("beside")
    seal("larger", "larger.csv")
    assert order("beside", "before") == "blind"
    assert "about 29% of the sealed truth of larger" in cli("reveal", "b", "--yes").err
    seal("later")
    orders = order("beside", "after"), order("later", "after"), order("larger", "after", "larger.csv")
    assert orders == ("not-blind", "not-blind", "blind")
    cli("verify")
