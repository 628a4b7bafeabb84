"""A 100 x 100 sweep of safe-risky through the general optimiser, held to Proposition 1."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from finimem.papers.li_majumdar import optimum

COMMAND = "sweep solve safe-risky --memory window:1 --jobs 2"
GRID = "--vary prior=0.005:0.995:100 --vary q=0.5025:0.9975:100"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "sweep.csv")
        arguments = [sys.executable, "-m", "finimem", *f"{COMMAND} {GRID}".split(), "--out", out]
        began = time.perf_counter()
        subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - began
        rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))

    prior, q, value, null, minus, safe = (
        np.array([float(row[column] or "nan") for row in rows])
        for column in (
            *("prior", "q", "value"),
            *(f"P(risky | {place})" for place in ("null", "risky:minus", "safe:none")),
        )
    )
    paper = optimum(prior, q, 0.9)
    region = np.select([null == 0, (minus == 0) & (safe == 0), minus == 1], [1, 2, 4], 3)
    print("| points | seconds | largest error in value | in β₋ | points in the wrong region |")
    print("|---|---|---|---|---|")
    print(
        f"| {len(rows):,} | {seconds:.1f} | {abs(value - paper.value).max():.1e} "
        f"| {np.nanmax(abs(minus - paper.random_only.minus)):.1e} "
        f"| {np.count_nonzero(region != paper.region)} |"
    )


if __name__ == "__main__":
    main()
