"""HD95 of multi-label volumes, as whole processes that start from the same NIfTI files. Run alone, this is MedPy's."""

import json
import shutil
import sys
from pathlib import Path

CASES = 4
LABELS = 8
SHAPE = (192, 192, 96)
SPACING = (0.8, 0.8, 2.0)


def prepare_volumes(folder: Path) -> None:
    """Lumpy organs. Each predicted one is a little off in place, size and shape, and has a stray island."""
    import nibabel
    import numpy as np

    random = np.random.default_rng(0)
    x, y, z = np.ogrid[tuple(slice(length) for length in SHAPE)]
    for case in range(CASES):
        centres, radii = random.uniform(0.2, 0.8, (LABELS, 3)) * SHAPE, random.uniform(0.08, 0.2, (LABELS, 3)) * SHAPE
        for name, error in (("truth", 0), ("model", 1.5)):
            volume = np.zeros(SHAPE, np.uint8)
            for label, (centre, radius) in enumerate(zip(centres, radii, strict=True), 1):
                (cx, cy, cz), (rx, ry, rz) = (each + error * random.normal(size=3) for each in (centre, radius))
                lumps = 0.2 * np.sin(x / 5 + error) * np.sin(y / 7) * np.sin(z / 3 + label)
                volume[((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2 + ((z - cz) / rz) ** 2 + lumps < 1] = label
                if error:
                    volume[tuple(slice(at, at + 3) for at in random.integers(0, 90, 3))] = label
            (folder / name).mkdir(exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(volume, np.diag([*SPACING, 1])), folder / name / f"case_{case}.nii.gz")


def ours_hd95(folder: Path) -> dict:
    from jobs.common import LEDGER, timed_command

    shutil.rmtree(folder / ".ledger", ignore_errors=True)
    (folder / "b.zip").unlink(missing_ok=True)
    flags = ["--metric", "hd95", "--out", "b.zip", "--ledger", ".ledger", "--json"]
    seconds, output = timed_command(LEDGER, "evaluate", "truth", "model", *flags, cwd=folder)
    return {"hd95": json.loads(output)["rows"][0]["estimate"], "seconds": seconds}


def peer_hd95(folder: Path) -> dict:
    from jobs.common import timed_command

    seconds, output = timed_command(sys.executable, "-P", __file__, cwd=folder)
    return {"hd95": float(output), "seconds": seconds}


def _with_medpy() -> float:
    import nibabel
    import numpy as np
    from medpy.metric.binary import hd95

    means = []
    for path in sorted(Path("truth").iterdir()):
        image = nibabel.load(path)
        truth, predicted = np.asarray(image.dataobj), np.asarray(nibabel.load(Path("model", path.name)).dataobj)
        spacing = image.header.get_zooms()
        means.append(np.mean([hd95(predicted == n, truth == n, spacing) for n in np.unique(truth) if n]))
    return float(np.mean(means))


if __name__ == "__main__":
    print(_with_medpy())
