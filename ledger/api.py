"""The `Ledger` class."""

from evalledger.ledger.actions.anchor_files import AnchorFiles
from evalledger.ledger.actions.export import Exporting
from evalledger.ledger.actions.keys import Keys
from evalledger.ledger.actions.publish import Publishing
from evalledger.ledger.actions.results import Results
from evalledger.ledger.actions.status import Inspecting
from evalledger.ledger.actions.submit import Submitting


class Ledger(Keys, Publishing, Submitting, Exporting, AnchorFiles, Results, Inspecting):
    """A ledger's folder. `Ledger()` opens the nearest one, `Ledger(folder)` a named one, `Ledger.init()` a new one.

    Actions return once their entry is durable. They raise `BadInput` or `Refused`, having recorded nothing.
    """
