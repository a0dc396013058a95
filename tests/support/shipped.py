"""The shipped scorers as plain Python modules, loaded and called as the guest would."""

import json
from functools import cache
from importlib.resources import files

from evalledger.verify.tasks.scorer.driver import Driver
from evalledger.verify.tasks.scorer.program import Program


class InProcess:
    """A runner with no confinement, for our own files. They keep no state, so one is loaded again only if it fails."""

    driver = None

    def run(self, requests):
        if self.driver is None:
            self.driver = Driver()
            self.loaded = self.driver.handle(requests[0])
        replies = [self.loaded, *map(self.driver.handle, requests[1:])]
        if replies[-1].startswith('{"failure"'):
            self.driver = None
        return replies


def source(name):
    return (files("evalledger.ledger.scorers") / "shipped" / f"{name}.py").read_text("utf-8")


def shipped(name, **settings):
    return _loaded(name, json.dumps(settings))


@cache
def _loaded(name, settings):
    return Program(source(name), InProcess(), json.loads(settings))


def scores(program, truths, predictions):
    if refusals := program.check(predictions):
        raise refusals[0]
    if "score" in program.contract.functions:
        return program.score(truths, predictions)
    (result,) = program.metrics([program.items(truths, predictions).sum(axis=0)])
    return result


def file_scores(program, truth, prediction):
    """The scores of two files, given as bytes or as JSON values."""
    truth, prediction = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in (truth, prediction))
    truths, predictions = program.read(truth, "truth"), program.read(prediction, "predictions")
    return scores(program, list(truths.values()), [predictions.get(key) for key in truths])
