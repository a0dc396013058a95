"""An honest challenge through the real API, with a clock that the test moves."""

from datetime import UTC, datetime, timedelta

from evalledger.ledger.api import Ledger
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import Anchor, Opened, Submission, Withdrawal
from evalledger.verify.record.codec import submission_message, withdrawal_message
from support.dishonest import GOOD, POOR, TRUTH, declared, key_of, labels

CLASSES = ["finch", "wren"]


class Clock:
    def __init__(self, now=datetime(2030, 1, 1, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


def table(path, codes, column="prediction"):
    path.write_text(f"id,{column}\n" + "".join(f"clip{n},{CLASSES[code]}\n" for n, code in enumerate(codes)))
    return path


class Challenge:
    """A published benchmark in a new ledger under `folder`."""

    def __init__(self, folder, *, clock=None, home=None, **manifest):
        self.folder, self.id = folder, "birds"
        self.ledger = Ledger.init(folder / ".ledger", home=home, **({"clock": clock} if clock else {}))
        self.truth_file = table(folder / "truth.csv", TRUTH, "label")
        manifest = {"id": self.id, "task": "classification", "bootstrap_samples": 100} | manifest
        self.ledger.publish(manifest, items=self.truth_file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ledger.disconnect()

    def seal(self):
        self.ledger.commit_truth(self.id, self.truth_file)
        return self

    def new_table(self, name, codes, column):
        """A file unlike any before it, so that committing it is never taken for a retry."""
        path = table(self.folder / name, codes, column)
        path.write_text(path.read_text() + "\n" * self.ledger.store.database.size())
        return path

    def submit(self, name, codes=GOOD, **options):
        predictions = self.new_table("p.csv", codes, "prediction")
        return self.ledger.commit_predictions(self.id, predictions, name=name, **options)

    def amend(self, codes=GOOD):
        return self.ledger.amend(self.id, self.new_table("amended.csv", codes, "label"), reason="a wrong label")

    def submit_signed(self, name, key, codes=GOOD, *, hash_only=False, late=False):
        """What a server does with a participant's submission."""
        author = str(key.verifier)
        state = self.ledger.store.state_for(self.id, name, author)
        sealed = self.ledger.store.seal(state, "predictions", declared(labels(codes)), author)
        self.ledger.store.keep(state, sealed)
        fields = {"name": name, "author": author, "sequence": state.sequences.get(author, 0) + 1}
        fields |= {"commitment": sealed.commitment, "hash_only": hash_only}
        signature = key.sign(submission_message(publication=state.publication_hash, **fields)).hex()
        body = Submission(new_nonce(), **fields, signature=signature, late=late, failure=None)
        return self.ledger.store.append(self.id, body)

    def open(self, name):
        return self.ledger.store.append(
            self.id, Opened(new_nonce(), name, self.ledger.store.submission(self.id, name)[1].index)
        )

    def withdraw_signed(self, name, key, reason="found a bug"):
        state, submission = self.ledger.store.submission(self.id, name)
        target = {"commitment": submission.commitment, "submission": submission.index}
        signature = key.sign(withdrawal_message(publication=state.publication_hash, reason=reason, **target)).hex()
        return self.ledger.store.append(self.id, Withdrawal(new_nonce(), name, submission.index, reason, signature))

    def every_kind_of_entry(self):
        """Needs a deadline in the manifest."""
        ledger, ada = self.ledger, key_of("ada")
        self.seal().submit("good")
        ledger.publish({"id": "again", "task": "classification"}, items=self.truth_file)
        ledger.commit_truth("again", self.truth_file)
        ledger.enrol(self.id, "ada", str(ada.verifier))
        self.submit_signed("ada", ada, POOR, hash_only=True)
        ledger.extend(self.id, "2099-06-01T00:00:00Z", reason="an outage")
        ledger.rotate_key()
        with ledger.store.transaction() as transaction:
            transaction.append("0" * 64, Anchor(new_nonce(), transaction.size, "git", "a" * 40))
        ledger.close(self.id)
        self.open("ada")
        ledger.disclose(self.id, reason="a slide")
        ledger.score(self.id, yes=True)
        self.withdraw_signed("ada", ada)
        ledger.disqualify(self.id, "ada", reason="two accounts")
        self.amend()
        ledger.reveal(self.id)
        return self
