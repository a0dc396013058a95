"""The `Ledger` class."""

from evalledger.ledger.api.anchor_files import AnchorFiles
from evalledger.ledger.api.exporting import Exporting
from evalledger.ledger.api.inspecting import Inspecting
from evalledger.ledger.api.keys import Keys
from evalledger.ledger.api.publishing import Publishing
from evalledger.ledger.api.results import Results
from evalledger.ledger.api.submitting import Submitting


class Ledger(Keys, Publishing, Submitting, Exporting, AnchorFiles, Results, Inspecting):
    """A ledger's folder. `Ledger()` opens the nearest one, `Ledger(folder)` a named one, `Ledger.init()` a new one.

    Actions return once their entry is durable. They raise `BadInput` or `Refused`, having recorded nothing.
    """
