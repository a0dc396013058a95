"""A second verifier of formats 1 and 2, written from docs/format.md and sharing no code with evalledger.

It checks the record: chain, tree, checkpoint, keys, signatures, the rules of each entry, the envelope, openings,
and the standings' orders, reasons and ranks. It recomputes no score or band, reads no array or manifest, and judges no
anchor's evidence, so its acceptance is less than a PASS. It reads the whole bundle into memory.

    python tests/frozen/checker.py BUNDLE.zip VKEY
"""

import base64
import hashlib
import hmac
import json
import re
import sys
import unicodedata
import zipfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

ZEROS = "0" * 64
ENVELOPE = "statement.dsse.json"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}"
OWN_KINDS = {
    "genesis": "key predecessor",
    "rotate": "key old_signature new_signature",
    "anchor": "size method evidence",
}
BENCHMARK_KINDS = {
    "publish": "rules manifest",
    "truth": "commitment",
    "amend": "commitment reason",
    "link": "benchmark",
    "enrol": "name author",
    "predictions": "name author sequence commitment hash_only signature late failure",
    "open": "name submission",
    "withdraw": "name submission reason signature",
    "disqualify": "name submission reason",
    "score": "name submission truth_version final summary commitment",
    "extend": "closes_at reason",
    "close": "",
    "disclose": "reason occurred_at recipient",
    "reveal": "custody",
}
RULES_REQUIRED = (
    "id rules_version task item_count visibility feedback enrolment bootstrap_samples bootstrap_seed comparison"
)
RULES_ABSENT = {"prospective": False, "development_truth": {}, "accepted_leaks": []} | dict.fromkeys(
    [
        "title",
        "source_url",
        "items",
        "primary_metric",
        "evaluation_data",
        "frozen",
        "closes_at",
        "max_submissions",
        "max_per_day",
        "ranked_per_team",
        "opening_hours",
        "split",
    ]
)
README_SHA256 = "492752b89186dca8902a8efee7c59bfd9bc4509c9726c7ad149fab0427643834"
FIELD_PRIME = 2**255 - 19
ORDER_8_Y = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
SMALL_ORDER_Y = {0, 1, FIELD_PRIME - 1, ORDER_8_Y, FIELD_PRIME - ORDER_8_Y}


class Rejected(Exception):
    """The bundle breaks the format."""


def require(holds, otherwise):
    if not holds:
        raise Rejected(otherwise)


# Notation


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def b64(data):
    return base64.b64encode(data).decode()


def unb64(text):
    data = base64.b64decode(text, validate=True)
    require(b64(data) == text, "base64 is not canonical")
    return data


def loose(data):
    def unique(pairs):
        require(len(dict(pairs)) == len(pairs), "a JSON key is repeated")
        return dict(pairs)

    return json.loads(data, object_pairs_hook=unique)


def canonical(data, keys=None):
    # JCS writes the float 1e20 with digits alone.
    value = json.loads(data, parse_int=lambda digits: int(digits) if abs(int(digits)) < 2**53 else float(digits))
    require(rfc8785.dumps(value) == data, "JSON is not canonical")
    require(keys is None or set(value) == set(keys.split()), f"the keys are not: {keys}")
    return value


def check_time(text):
    require(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", text, re.ASCII), "not a time")
    datetime.fromisoformat(text)


def is_sound_point(encoded):
    y = int.from_bytes(encoded, "little") % 2**255
    return y < FIELD_PRIME and y not in SMALL_ORDER_Y


def split_vkey(vkey):
    name, key_id, encoded = vkey.split("+", 2)
    typed = unb64(encoded)
    require(re.fullmatch(r"[!-*,-~]{1,255}", name) and len(typed) == 33 and typed[0] == 1, "not a vkey")
    require(key_id == sha256(name.encode() + b"\n" + typed)[:8], "a vkey has the wrong id")
    require(is_sound_point(typed[1:]), "a key has small order")
    return name, key_id, typed[1:]


def check_signature(vkey, signature, message, what):
    require(is_sound_point(signature[:32]), f"bad signature on {what}")
    try:
        Ed25519PublicKey.from_public_bytes(split_vkey(vkey)[2]).verify(signature, message)
    except InvalidSignature:
        raise Rejected(f"bad signature on {what}") from None


def message(purpose, **keys):
    return rfc8785.dumps({"domain": f"evalledger/{purpose}/v1", **keys})


def check_signed(vkey, signature, purpose, **keys):
    require(re.fullmatch("[0-9a-f]{128}", signature or ""), f"no signature on a {purpose}")
    check_signature(vkey, bytes.fromhex(signature), message(purpose, **keys), f"a {purpose}")


# The log


@dataclass
class Entry:
    index: int
    time: str
    kind: str
    prev: str
    leaf: str
    subject: str
    body: dict | None
    version: int


def leaf_hash(header):
    return sha256(b"\x00" + header)


def root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    return sha256(b"\x01" + bytes.fromhex(root(leaves[:split]) + root(leaves[split:])))


def timeline_of(subject, version):
    return subject if version == 2 else ZEROS


def read_entries(headers, bodies, benchmark):
    require(headers and len(headers) == len(bodies), "there is not one line of bodies per header")
    entries, prev, times = [], ZEROS, {}
    for index, (line, body_line) in enumerate(zip(headers, bodies, strict=True)):
        header = canonical(line, "v index prev time kind subject body")
        require(len(line) <= 1024 and len(body_line) <= 32 << 20, "an entry is too long")
        require(type(header["v"]) is int and header["v"] in (1, 2), "an unknown format")
        require(
            type(header["index"]) is int and (header["index"], header["prev"]) == (index, prev), "the chain is broken"
        )
        check_time(header["time"])
        timeline = timeline_of(header["subject"], header["v"])
        require(header["time"] >= times.get(timeline, ""), "time runs backwards")
        kind, subject, body = header["kind"], header["subject"], None
        require((kind == "genesis") == (index == 0), "genesis is entry 0, and no other")
        if subject in (ZEROS, sha256(benchmark.encode())):
            kinds = OWN_KINDS if subject == ZEROS else BENCHMARK_KINDS
            require(kind in kinds, f"unknown kind {kind} for its subject")
            require(sha256(body_line) == header["body"], "a body is not the one in its header")
            require(header["v"] == 1 or subject != ZEROS, "an entry of the ledger's own is not in format 1")
            require(header["v"] == 2 or kind != "link", "format 1 has no link")
            leaks = header["v"] == 2 and kind in ("truth", "amend") and canonical(body_line).get("accepted_leaks")
            body = canonical(body_line, "nonce " + kinds[kind] + (" accepted_leaks" if leaks else ""))
            require(re.fullmatch("[0-9a-f]{32}", body["nonce"]), "not a nonce")
        else:
            require(kind not in OWN_KINDS, "an entry of the ledger's own is hidden")
            require(not body_line, "another benchmark's body is shown")
        entries.append(Entry(index, header["time"], kind, prev, leaf_hash(line), subject, body, header["v"]))
        prev, times[timeline] = entries[-1].leaf, header["time"]
    return entries


def ledger_keys(entries):
    """Every key that the log has had, oldest first."""
    keys = [entries[0].body["key"]]
    for entry in entries:
        if entry.kind == "anchor":
            require(1 <= entry.body["size"] <= entry.index, "an anchor covers itself")
        elif entry.kind == "rotate":
            old, new = keys[-1], entry.body["key"]
            require(new not in keys and split_vkey(new)[0] == split_vkey(old)[0], "a key is reused or renamed")
            for key, signature in ((old, "old_signature"), (new, "new_signature")):
                check_signed(key, entry.body[signature], "rotation", prev=entry.prev, old=old, new=new)
            keys.append(new)
    return keys


def check_checkpoint(note, entries, vkey):
    origin, key_id, _ = split_vkey(vkey)
    text = f"{origin}\n{len(entries)}\n{b64(bytes.fromhex(root([entry.leaf for entry in entries])))}\n"
    found = re.fullmatch(re.escape(f"{text}\n\u2014 {origin} ") + r"(\S+)\n", note.decode())
    require(found, "the checkpoint is not that of the headers")
    signature = unb64(found[1])
    require(signature[:4].hex() == key_id, "the checkpoint is not signed by the current key")
    check_signature(vkey, signature[4:], text.encode(), "the checkpoint")


# One benchmark's history


@dataclass
class Submission:
    entry: Entry
    follows: set  # The kinds of entry that came before it.
    marks: set = field(default_factory=set)
    scores: dict = field(default_factory=dict)  # By truth version and finality.

    @property
    def unopened(self):
        return self.entry.body["hash_only"] and "open" not in self.marks

    @property
    def has_data(self):
        return self.entry.body["failure"] is None and not self.unopened


def rounded(number):
    return None if number is None else float(f"{number:.4g}")


def read_rules(stated, version):
    """The rules of either format, with every key present and the task spelled as in format 1."""
    require(stated["rules_version"] == version, "the rules are not in the format of their entry")
    if version == 1:
        return RULES_ABSENT | stated
    optional = set(stated) - set(RULES_REQUIRED.split())
    require(set(RULES_REQUIRED.split()) <= set(stated) and optional <= set(RULES_ABSENT), "not the keys of the rules")
    require(all(stated[key] != RULES_ABSENT[key] for key in optional), "a rule that is absent is written out")
    task = stated["task"]
    external = task["name"] == "external"
    name, scorer = (task["settings"]["task"], "external") if external else (task["name"], "builtin")
    return RULES_ABSENT | stated | {"task": name, "scorer": scorer, "scorer_version": task["version"]}


class History:
    """Replays a benchmark's entries. The method `on_KIND` holds the rule of that kind."""

    def __init__(self, entries, benchmark):
        first, *rest = [entry for entry in entries if entry.subject == sha256(benchmark.encode())]
        require(
            first.kind == "publish" and first.body["rules"]["id"] == benchmark, "the benchmark is not published first"
        )
        self.publication, self.version = first, first.version
        self.rules = read_rules(first.body["rules"], self.version)
        require(all(entry.version == self.version for entry in rest), "an entry is not in its benchmark's format")
        self.entries, self.linked, self.close_time = entries, set(), None
        self.rounded, self.in_full = set(), {}  # By the index of a score.
        self.deadline = self.rules["closes_at"]
        require(self.deadline is None or self.deadline > first.time, "the deadline has passed")
        self.seen, self.truths, self.disclosures, self.scores = set(), [], [], []
        self.submissions, self.owners, self.enrolled = {}, {}, set()
        for entry in rest:
            self.time = entry.time
            require("name" not in entry.body or re.fullmatch(NAME, entry.body["name"]), "not a name")
            getattr(self, f"on_{entry.kind}")(entry, entry.body)
            self.seen.add(entry.kind)
        timeline = timeline_of(first.subject, self.version)
        self.time = max(entry.time for entry in entries if timeline_of(entry.subject, entry.version) == timeline)

    @property
    def closed(self):
        return bool(self.seen & {"close", "reveal"}) or (self.deadline is not None and self.time >= self.deadline)

    @property
    def public(self):
        return "reveal" in self.seen or self.rules["visibility"] == "public"

    def named(self, body, once=None):
        submission = self.submissions.get(body["submission"])
        require(submission and submission.entry.body["name"] == body["name"], "no such submission")
        if once:
            require(once not in submission.marks, f"{once} twice")
            submission.marks.add(once)
            if once != "open" and not self.closed:
                submission.marks.add("retired")
        return submission

    def contends(self, submission):
        out = submission.entry.body["failure"] or submission.marks & {"replaced", "retired"}
        return not out and order(self, submission) not in ("late", "not-blind")

    def counts(self, submission):
        author, limit = submission.entry.body["author"], self.rules["ranked_per_team"]
        team = [each for each in self.submissions.values() if each.entry.body["author"] == author]
        contenders = [each.entry.index for each in team if self.contends(each)]
        return submission.entry.index in (contenders if limit is None or author == "operator" else contenders[-limit:])

    def require_opening_period_over(self):
        hours = self.rules["opening_hours"]
        if hours is None or any(score.body["final"] for score in self.scores):
            return
        standing = [each for each in self.submissions.values() if not each.marks & {"withdrawn", "disqualified"}]
        if any(each.unopened and self.counts(each) for each in standing):
            start = min(filter(None, (self.time, self.deadline, self.close_time)))
            waited = datetime.fromisoformat(self.time) - datetime.fromisoformat(start)
            require(waited >= timedelta(hours=hours), "the opening period is not over")

    def on_link(self, entry, body):
        subject = sha256(body["benchmark"].encode())
        require(subject not in {entry.subject, *self.linked}, "linked twice, or to itself")
        self.linked.add(subject)

    def on_publish(self, entry, body):
        raise Rejected("published twice")

    def on_truth(self, entry, body):
        require(not self.truths and (self.closed or not self.rules["prospective"]), "truth out of turn")
        self.truths.append(entry)

    def on_amend(self, entry, body):
        require(1 <= len(self.truths) < 100, "amend out of turn")
        self.truths.append(entry)

    def on_enrol(self, entry, body):
        split_vkey(body["author"])
        require(body["author"] not in self.enrolled, "enrolled twice")
        require(self.owners.setdefault(body["name"], body["author"]) == body["author"], "the name is another's")
        self.enrolled.add(body["author"])

    def on_predictions(self, entry, body):
        author, earlier = body["author"], list(self.submissions.values())
        require(self.truths or self.rules["prospective"], "predictions before truth")
        if re.fullmatch(f"operator(:{NAME})?", author):
            require(body["signature"] is None, "the operator's submission is signed")
        else:
            require(author in self.enrolled or self.rules["enrolment"] == "open", "not enrolled")
            require(body["failure"] is None, "a signed submission has a failure")
            signed = {key: body[key] for key in ("name", "author", "sequence", "commitment", "hash_only")}
            check_signed(author, body["signature"], "submission", publication=self.publication.leaf, **signed)
        sequence = 1 + sum(other.entry.body["author"] == author for other in earlier)
        require(body["sequence"] == sequence <= (self.rules["max_submissions"] or sequence), "wrong sequence")
        require(body["late"] is self.closed, "late is wrong")
        if self.rules["max_per_day"] and author != "operator" and not self.closed:
            days = [other.entry.time[:10] for other in earlier if other.entry.body["author"] == author]
            require(days.count(entry.time[:10]) < self.rules["max_per_day"], "too many submissions in a day")
        require(self.owners.setdefault(body["name"], author) == author, "the name is another's")
        for other in earlier:
            if other.entry.body["name"] == body["name"]:
                require(not self.closed and not self.disclosures, "replaced too late")
                other.marks.add("replaced")
        require(not (body["hash_only"] and (self.closed or body["failure"] or self.public)), "hash_only is not allowed")
        self.submissions[entry.index] = Submission(entry, set(self.seen))

    def on_open(self, entry, body):
        submission = self.named(body, once="open")
        require(submission.entry.body["hash_only"] and self.closed, "open out of turn")
        if "reveal" in self.seen or any(score.body["final"] for score in self.scores):
            submission.marks.add("opened-late")

    def on_withdraw(self, entry, body):
        submitted = self.named(body, once="withdrawn").entry.body
        if submitted["signature"] is None:
            require(body["signature"] is None, "the operator's withdrawal is signed")
        else:
            signed = {"submission": body["submission"], "commitment": submitted["commitment"], "reason": body["reason"]}
            check_signed(
                submitted["author"], body["signature"], "withdrawal", publication=self.publication.leaf, **signed
            )

    def on_disqualify(self, entry, body):
        self.named(body, once="disqualified")

    def scorable(self, submission):
        return self.rules["task"] != "none" and submission.has_data

    def on_score(self, entry, body):
        submission, slot = self.named(body), (body["truth_version"], body["final"])
        require(self.scorable(submission) and 1 <= body["truth_version"] <= len(self.truths), "nothing to score")
        require(body["final"] is (self.closed or self.public), "final is wrong")
        require(body["final"] or self.rules["feedback"] == "scores", "feedback is not allowed")
        require(slot not in submission.scores, "scored twice")
        sealed = self.version == 2 and not self.public
        if sealed and body["final"]:
            require(self.counts(submission), "a final score for a submission that does not count")
            self.require_opening_period_over()
        if sealed or not body["final"]:
            summary = body["summary"]
            numbers = [summary["estimate"], *(summary["ci95"] or ())]
            require(numbers == [rounded(number) for number in numbers], "a score is not rounded")
            self.rounded.add(entry.index)
        submission.scores[slot] = entry
        self.scores.append(entry)

    def on_extend(self, entry, body):
        check_time(body["closes_at"])
        require(not self.closed and self.deadline and body["closes_at"] > self.deadline, "extend out of turn")
        self.deadline = body["closes_at"]

    def on_close(self, entry, body):
        require(not self.seen & {"close", "reveal"}, "close out of turn")
        self.close_time = entry.time

    def on_disclose(self, entry, body):
        require(not self.public and (body["occurred_at"] or "") <= entry.time, "disclose out of turn")
        self.disclosures.append(body)

    def on_reveal(self, entry, body):
        require(not self.public and self.truths, "reveal out of turn")
        self.require_opening_period_over()


# Commitments


def commitment(opening, role, publication, author):
    bound = message("commitment", role=role, publication=publication, author=author, files=opening["files"])
    return hmac.new(bytes.fromhex(opening["salt"]), bound, "sha256").hexdigest()


def check_file_list(files):
    paths = [file["path"] for file in files]
    require(all(set(file) == {"path", "sha256", "size"} for file in files), "not a file list")
    require(all(before < after for before, after in pairwise(paths)), "paths are out of order")
    for path in paths:
        require(unicodedata.is_normalized("NFC", path) and not {"", ".", ".."} & set(path.split("/")), "a bad path")
        require(not re.search(r"[\x00-\x1f\x7f-\x9f\\]|^[A-Za-z]:", path), "a bad path")
        require(not any(other.startswith(path + "/") for other in paths), "a path is also a folder")


class Members:
    """A bundle's members, and which of them the record accounts for."""

    def __init__(self, members):
        self.members, self.used = members, set()

    def take(self, name):
        require(name in self.members, f"{name} is missing")
        self.used.add(name)
        return self.members[name]

    def lines(self, name):
        *lines, rest = self.take(name).split(b"\n")
        require(not rest, f"{name} does not end its last line")
        return lines

    def artifact(self, digest):
        data = self.take(f"artifacts/{digest['sha256']}")
        require((sha256(data), len(data)) == (digest["sha256"], digest["size"]), "an artifact is not its digest")
        return data

    def opened(self, entry, role, publication, author="operator"):
        opening = canonical(self.take(f"openings/{entry.body['commitment']}.json"), "files salt")
        require(re.fullmatch("[0-9a-f]{64}", opening["salt"]), "not a salt")
        check_file_list(opening["files"])
        require(
            commitment(opening, role, publication, author) == entry.body["commitment"], "a commitment does not open"
        )
        files = {file["path"]: self.artifact(file) for file in opening["files"]}
        expected = {"report.json" if role == "report" else "declaration.json"}
        require(expected <= set(files), "an opening lacks its document")
        if role == "predictions" and loose(files["declaration.json"])["observed"] is not None:
            expected.add("card.json")
        require({path for path in files if not path.startswith("data/")} == expected, "an opening has a stray path")
        return files


def check_publication(members, history):
    rules = history.rules
    if history.publication.body["manifest"]:
        members.artifact(history.publication.body["manifest"])
    if rules["items"]:
        require(members.artifact(rules["items"]).count(b"\n") == rules["item_count"], "item_count is wrong")
    for digest in filter(None, [rules["frozen"], *rules["development_truth"].values()]):
        check_file_list(canonical(members.artifact(digest)))


def summarise(report, shown=lambda number: number):
    return {
        "estimate": shown(report["estimate"]),
        "ci95": report["ci95"] and [shown(end) for end in report["ci95"]],
        "n": report["n"],
        "failures": len(report["failures"]),
        "rank_eligible": report["rank_eligible"],
    }


def check_openings(members, history):
    publication = history.publication.leaf
    for entry in history.truths:
        members.opened(entry, "truth", publication)
    for submission in history.submissions.values():
        if not submission.unopened:
            body = submission.entry.body
            files = members.opened(submission.entry, "predictions", publication, body["author"])
            require(not (body["failure"] and any(path.startswith("data/") for path in files)), "a failure has data")
    for entry in history.scores:
        report = loose(members.opened(entry, "report", publication)["report.json"])
        summary = summarise(report, rounded) if entry.index in history.rounded else summarise(report)
        require(entry.body["summary"] == summary, "a summary is not its report's")
        if entry.body["final"]:
            history.in_full[entry.index] = summarise(report)


# Standings


def order(history, submission):
    leaks = [disclosure["occurred_at"] for disclosure in history.disclosures if disclosure["occurred_at"]]
    if submission.follows & {"disclose", "reveal"} or any(submission.entry.time >= leak for leak in leaks):
        return "not-blind"
    if submission.entry.body["late"]:
        return "late"
    if history.rules["visibility"] == "public":
        return "open"
    before = history.entries[: submission.entry.index] if history.linked else []
    linked_score = any(entry.kind == "score" and entry.subject in history.linked for entry in before)
    return "adaptive" if "score" in submission.follows or linked_score else "blind"


def recorded_reasons(history, submission):
    """The reasons that do not depend on a score."""
    applies = {*submission.marks, order(history, submission)}
    if submission.entry.body["failure"]:
        applies.add("failed")
    if submission.unopened:
        applies.add("unopened")
    listed = ("failed", "unopened", "opened-late", "replaced", "withdrawn", "disqualified", "late", "not-blind")
    superseded = history.contends(submission) and not history.counts(submission)
    return [reason for reason in listed if reason in applies] + ["superseded"] * superseded


def score_reasons(summary):
    if not summary["rank_eligible"]:
        return ["failures" if summary["failures"] else "model-card"]
    return ["undefined"] if summary["estimate"] is None else []


def check_row(row, history, submission, slot, scored_anyway):
    require(row["name"] == submission.entry.body["name"], "a row has the wrong name")
    require(row["order"] == order(history, submission), "a row has the wrong order")
    score = submission.scores.get(slot)
    summary = score and history.in_full.get(score.index, score.body["summary"])
    if scored_anyway and not summary and history.scorable(submission):
        # The score is the auditor's own, and this checker computes none.
        require(row["n"] is not None, "a row is left unscored")
        endings = [["failures"], ["model-card"], ["undefined"] if row["estimate"] is None else []]
    else:
        require(
            all(row[key] == (summary and summary[key]) for key in ("estimate", "ci95", "n")), "a row is not its score"
        )
        endings = [score_reasons(summary) if summary else ["unscored"] * submission.has_data]
    reasons = recorded_reasons(history, submission)
    require(row["reasons"] in [reasons + ending for ending in endings], "a row has the wrong reasons")


def is_tie(first, estimate, rules):
    if rules["scorer_version"] == 1:
        return abs(estimate - first) <= 1e-11
    is_loss = rules["primary_metric"]["name"] in ("log_loss", "brier", "rmse", "mae", "smape")
    fixed_scale = rules["task"] in ("classification", "regression") and not is_loss
    return abs(estimate - first) <= 1e-11 * max(abs(estimate), 1 if fixed_scale else 0)


def check_ranks(rows, rules):
    metric = rules["primary_metric"]
    ranked = [row for row in rows if not row["reasons"] and row["estimate"] is not None]
    ranked.sort(key=lambda row: row["estimate"], reverse=bool(metric and metric["higher_is_better"]))
    ranks, first = {}, None
    for place, row in enumerate(ranked, 1):
        if first is None or not is_tie(first["estimate"], row["estimate"], rules):
            first, rank = row, place
        ranks[row["entry"]] = rank
    require(all(row["rank"] == ranks.get(row["entry"]) for row in rows), "a row has the wrong rank")
    require(all((row["band"] is None) == (row["rank"] is None) for row in rows), "a band without a rank")
    require(rows == sorted(rows, key=lambda row: (row["rank"] or len(rows) + 1, row["entry"])), "rows are out of order")


def check_standings(standings, history, scored_anyway):
    require(len(standings) == max(1, len(history.truths)), "there is not one table per truth version")
    for version, rows in enumerate(standings, 1):
        require(
            sorted(row["entry"] for row in rows) == list(history.submissions), "there is not one row per submission"
        )
        final = scored_anyway or any((version, True) in other.scores for other in history.submissions.values())
        for row in rows:
            check_row(row, history, history.submissions[row["entry"]], (version, final), scored_anyway)
        check_ranks(rows, history.rules)


def standings_csv(standings):
    lines = ["truth_version,rank,name,estimate,ci95_low,ci95_high,n,band,order,reasons,entry"]
    for version in range(len(standings), 0, -1):
        for row in standings[version - 1]:
            numbers = [row["estimate"], *(row["ci95"] or (None, None)), row["n"], row["band"]]
            cells = [version, row["rank"], row["name"], *numbers, row["order"], " ".join(row["reasons"]), row["entry"]]
            lines.append(",".join(csv_cell(cell) for cell in cells))
    return "".join(line + "\n" for line in lines).encode()


def csv_cell(value):
    return "" if value is None else value if isinstance(value, str) else rfc8785.dumps(value).decode()


# Bundles


def read_statement(envelope):
    payload = unb64(canonical(envelope, "payload payloadType signatures")["payload"])
    return canonical(payload, "_type subject predicateType predicate")


def check_envelope(envelope, others, vkey, version):
    statement, fields = read_statement(envelope), json.loads(envelope)
    payload, (signature,) = unb64(fields["payload"]), fields["signatures"]
    require(fields["payloadType"] == PAYLOAD_TYPE and set(signature) == {"keyid", "sig"}, "not the envelope")
    require(signature["keyid"] == split_vkey(vkey)[1], "the envelope is not signed by the current key")
    signed = b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
    check_signature(vkey, unb64(signature["sig"]), signed, "the envelope")
    require(statement["_type"] == "https://in-toto.io/Statement/v1", "not a statement")
    require(statement["predicateType"] == f"urn:evalledger:bundle:v{version}", "not a bundle's statement")
    require(set(statement["predicate"]) == {"benchmark", "audience"}, "not a bundle's predicate")
    subject = [{"name": name, "digest": {"sha256": sha256(others[name])}} for name in sorted(others)]
    require(statement["subject"] == subject, "the statement does not name these members")


def check_members(contents, vkey):
    members = Members(contents)
    envelope = members.take(ENVELOPE)
    predicate = read_statement(envelope)["predicate"]
    entries = read_entries(members.lines("headers.jsonl"), members.lines("bodies.jsonl"), predicate["benchmark"])
    keys = ledger_keys(entries)
    require(vkey in keys, "the key is not this ledger's")
    check_checkpoint(members.take("checkpoint"), entries, keys[-1])
    history = History(entries, predicate["benchmark"])
    others = {name: data for name, data in contents.items() if name != ENVELOPE}
    check_envelope(envelope, others, keys[-1], history.version)
    check_publication(members, history)
    for_auditor = {"public": False, "auditor": True}[predicate["audience"]]
    require(not for_auditor or any(each["recipient"] for each in history.disclosures), "the auditor is not on record")
    if history.public or for_auditor:
        check_openings(members, history)
    standings = loose(members.take("standings.json"))["standings"]
    computable = bool(history.truths) and history.rules["scorer"] != "external"
    check_standings(standings, history, computable and (history.public or (for_auditor and history.closed)))
    if history.version == 2:
        require(sha256(members.take("README.txt")) == README_SHA256, "README.txt is not the prescribed one")
        require(members.take("standings.csv") == standings_csv(standings), "standings.csv is not the standings")
    require(members.used == set(contents), "a member does not belong")
    return standings


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        passed_over = {"__MACOSX", ".DS_Store", "Thumbs.db"}
        files = [
            info for info in archive.infolist() if not info.is_dir() and not passed_over & set(info.filename.split("/"))
        ]
        contents = {info.filename: archive.read(info) for info in files}
    require(len(contents) == len(files), "a member is repeated")
    folder = "" if ENVELOPE in contents else min(contents).split("/")[0] + "/"
    require(all(name.startswith(folder) for name in contents), "a member is outside the wrapping folder")
    return {name.removeprefix(folder): data for name, data in contents.items()}


def check(path, vkey):
    """Return the standings of a bundle of the ledger that `vkey` belongs to, or raise `Rejected`."""
    try:
        return check_members(read_zip(path), vkey.strip())
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise Rejected(f"malformed: {error!r}") from error


if __name__ == "__main__":
    try:
        check(*sys.argv[1:])
    except Rejected as rejection:
        sys.exit(f"rejected: {rejection}")
    print("accepted; no score was recomputed")
