"""Whether a served ledger would take a submission, learnt without sending it."""

from collections.abc import Iterator
from pathlib import Path

from evalledger.ledger.client.author import Authoring
from evalledger.ledger.client.connection import Shown, time_now
from evalledger.ledger.net.messages import for_participant
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Refused
from evalledger.verify.lifecycle.admission import admit_attempt
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.frozen import frozen_changes
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.submission_check import Checked, check_submission


class Checking(Authoring):
    def check(
        self,
        benchmark: str,
        predictions: TableSource | None = None,
        *,
        model: PathLike | LoadedCard | None = None,
        allow_missing: bool = False,
        table: TableOptions | None = None,
        root: PathLike | None = None,
    ) -> Checked:
        """Raise `BadInput` with every problem that a commit would have. The predictions stay on this machine.

        `ok` is false too if the rules would refuse them from this identity now, and `notes` then says why.
        """
        shown = self._shown(benchmark)
        state = shown.state
        checked = check_submission(state.rules, self._items(state), predictions, model, table, allow_missing)
        changes = frozen_changes(state.rules, self._material(state), [Path(root or ".")])
        checked.add_frozen([change for change in changes if predictions is None or not change.missing])
        if predictions is not None:
            obstacles = list(self._obstacles(shown, checked.notes))
            checked.notes += obstacles
            checked.ok &= not obstacles
        return checked

    def _obstacles(self, shown: Shown, notes: list[str]) -> Iterator[str]:
        state, rules, author, time = shown.state, shown.state.rules, "", time_now(shown.time)
        if rules.enrolment != "open" or rules.max_submissions or rules.max_per_day:
            try:
                author = self.author
            except (BadInput, Refused) as error:  # a check needs no identity, and no passphrase
                notes.append(f"Whether your key may submit was not checked: {error}")
            else:
                state = self._shown(rules.id, author=author).state
        if closed := state.is_closed(time):
            yield f"{rules.id} is closed. With --late a submission is recorded and scored, but never ranked."
        try:
            admit_attempt(state, time, name="", author=author, late=closed)
        except Refused as error:
            refusal = for_participant(error)
            yield f"A commit would be refused: {refusal}. {refusal.remedy or ''}".strip()
