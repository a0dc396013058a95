"""A file that was meant another way gets a message that names the cause."""

from pathlib import Path

import pytest

BINARY = "id,target\n7,0\n8,1\n9,1\n"
VALUES = "id,value\n7,0.5\n8,1.5\n9,2.5\n"
TAGS = "id,labels\n7,toxic\n8,obscene\n9,toxic obscene\n"


def same(cells, header="id,target"):
    return header + "".join(f"\n{item},{cells}" for item in "789")


@pytest.mark.parametrize(
    ("truth", "predictions", "flags", "words"),
    [
        (TAGS, TAGS, "--task multilabel", "error: task multilabel has no labels"),
        (VALUES, same("1,2,3", "id,0.05,0.5,0.95"), "", "--task quantiles"),
        (VALUES, same("1,2,3", "id,P05,P50,P95"), "", "--task quantiles"),
        ("id,target\n7,1\n8,2\n9,2\n", same("0.2,0.8", ",0,1"), "--metric log_loss", "look like positions"),
        ("id,target\n7,a\n8,b\n9,c\n", same("0.2,0.7,0.1", "id,0,1,2"), "", "look like positions"),
        (BINARY, BINARY, "--metric macro_f1 --average macro", "mean over subtasks"),
        (BINARY, "id,target\n7.0,0\n8.0,1\n9.0,1\n", "", "'7.0' and the published '7'"),
        (BINARY, same("tensor(0.358)"), "--metric roc_auc", ".item()"),
        (BINARY, same("[0.358]"), "--metric roc_auc", ".item()"),
        (BINARY, same("\"tensor([1], device='cuda:0')\""), "", ".item()"),
        (VALUES, same("np.float32(1e-05)"), "", ".item()"),
        ("site,week,value\na,1,0.5\na,2,0.7\nb,1,0.1\n", VALUES, "", "--id-column A,B"),
    ],
)
def test_the_first_line_of_a_refusal_names_the_cause(cli, file, truth, predictions, flags, words):
    outcome = cli("evaluate", file(truth, "t.csv"), file(predictions, "p.csv"), *flags.split(), expect=2)
    assert words in outcome.err.splitlines()[0]


@pytest.mark.parametrize(("truth", "is_noted"), [(TAGS, True), (TAGS.replace("toxic obscene", "very toxic"), False)])
def test_lists_of_tags_are_noted(cli, file, truth, is_noted):
    outcome = cli("evaluate", file(truth, "t.csv"), file(truth, "p.csv"))
    assert ("--task multilabel" in outcome.err) == is_noted


@pytest.mark.parametrize("names", [["a.png", "b.png"], ["a.nii.gz"]])
def test_a_folder_of_images_is_pointed_to_its_task(cli, file, names):
    Path("masks").mkdir()
    for name in names:
        file(b"\0", f"masks/{name}")
    assert "--task masks" in cli("evaluate", "masks", "masks", expect=2).err
