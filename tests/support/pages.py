"""Small benchmarks for the pages, and a reader for what a page says and links to."""

import re
from html.parser import HTMLParser

IDS = [f"item-{number:03}" for number in range(200)]
CLASSES = ["finch", "robin", "wren"]


def truth(classes=CLASSES):
    return {"id": IDS, "label": [classes[at % len(classes)] for at in range(len(IDS))]}


def answers(wrong, classes=CLASSES):
    """The first `wrong` items get the class after the true one."""
    return {"id": IDS, "prediction": [classes[(at + (at < wrong)) % len(classes)] for at in range(len(IDS))]}


def contest(ledger, wrong, *, benchmark="birds", reveal=True, classes=CLASSES, **rules):
    """`wrong` maps each name to its number of errors. Returns each name's entry."""
    ledger.publish({"id": benchmark, "task": "classification"} | rules, items=truth(classes))
    ledger.commit_truth(benchmark, truth(classes))
    entries = {
        name: ledger.commit_predictions(benchmark, answers(count, classes), name=name).entry
        for name, count in wrong.items()
    }
    if reveal:
        finish(ledger, benchmark)
    return entries


def finish(ledger, benchmark="birds"):
    ledger.close(benchmark)
    ledger.score(benchmark)
    ledger.reveal(benchmark)


class Page(HTMLParser):
    """`text` has its white space collapsed. `rows` holds the cells of every table row."""

    def __init__(self, content):
        super().__init__()
        self.links, self.rows, self.elements, self._parts, self._in_cell = [], [], [], [], False
        self.feed(content.decode().partition("</head>")[2])
        self.text = " ".join("".join(self._parts).split())
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "a":
            self.links.append(dict(attributes)["href"])
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        if tag in ("td", "th", "dt", "dd"):
            self._in_cell = False
            self._parts.append(" ")

    def handle_data(self, data):
        self._parts.append(data)
        if self._in_cell:
            self.rows[-1][-1] += data

    def says_in_order(self, *phrases):
        return bool(re.search(".*".join(map(re.escape, phrases)), self.text))
