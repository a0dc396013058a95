"""A small scorer file, and free-text answers for it."""

from pathlib import Path

EXACT = """\
METRICS = {"exact": "higher", "length": "lower"}
SETTINGS = {"lower": False, "scale": 1.0}

def check(prediction):
    return "too long" if len(prediction) > 100 else None

def item(truth, prediction):
    if prediction == "boom":
        raise ValueError("wanted " + truth)
    if prediction == "nan":
        return [float("nan"), 0, 1]
    return [truth == (prediction.lower() if SETTINGS["lower"] else prediction), len(prediction), 1]

def metrics(sums):
    return {"exact": sums[0] / sums[2], "length": SETTINGS["scale"] * sums[1] / sums[2]}
"""
TRUTH = {f"q{n:02}": f"secret answer number {n * 7919 % 101}" for n in range(60)}


def answers(wrong=0):
    return {key: "no" if n < wrong else text for n, (key, text) in enumerate(TRUTH.items())}


def written(name, text):
    Path(name).write_text(text, "utf-8", newline="")
    return name


def table(name, values, column="prediction"):
    return written(name, f"id,{column}\n" + "".join(f"{key},{value}\n" for key, value in values.items()))
