"""Time and peak memory of loading `.pomdp` files, in finimem and in PAYNT.

    FINIMEM_MODELS=folder PAYNT_PYTHON=venv/bin/python python benchmarks/loading.py [FILE ...]

Each load runs in a fresh process and is timed after the imports. Memory is the peak of the whole
process. PAYNT is timed once, on the unpacked file, or on finimem's portable form where it refuses
the original. Without PAYNT_PYTHON, only finimem is timed.
"""

import gzip
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = (
    "tiger.95.pomdp",
    "hallway2.pomdp",
    "RockSample_4_4.pomdp",
    "aloha.30.pomdp",
    "tag-avoid.pomdp",
    "RockSample_7_8.pomdp.gz",
)
REPEATS = 3
FINIMEM = "from finimem.formats.pomdp import read_pomdp as load"
PAYNT = "from paynt.parser.sketch import Sketch; load = lambda path: Sketch.load_sketch(path, '')"
MEASURE = """
import resource, sys, time
began = time.perf_counter()
load(sys.argv[1])
seconds = time.perf_counter() - began
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print("\\nmeasured", seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), flush=True)
"""


def measured(python: str, setup: str, path: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    run = subprocess.run([python, "-c", setup + MEASURE, path], capture_output=True, check=True)
    seconds, megabytes = run.stdout.rpartition(b"\nmeasured")[2].split()[:2]
    return float(seconds), float(megabytes)


def in_paynt(python: str, path: Path) -> tuple[float, float, str]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model.pomdp")
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        try:
            return *measured(python, PAYNT, copy), "original"
        except subprocess.CalledProcessError:
            convert = [sys.executable, "-m", "finimem", "convert", path, "--portable", "--out"]
            subprocess.run([*convert, copy], check=True, capture_output=True)
            return *measured(python, PAYNT, copy), "portable"


def main() -> None:
    folder, paynt = os.environ.get("FINIMEM_MODELS"), os.environ.get("PAYNT_PYTHON")
    if not folder:
        sys.exit("skipped: FINIMEM_MODELS does not name a folder of public models")
    print("| model | finimem s | finimem MB | PAYNT s | PAYNT MB | PAYNT read | times as fast |")
    print("|---|---:|---:|---:|---:|---|---:|")
    for name in sys.argv[1:] or MODELS:
        path = Path(folder, name)
        times, peaks = zip(
            *(measured(sys.executable, FINIMEM, path) for _ in range(REPEATS)), strict=True
        )
        seconds = statistics.median(times)
        peer = " | | | "
        if paynt:
            slower, megabytes, form = in_paynt(paynt, path)
            peer = f"{slower:.3f} | {megabytes:.0f} | {form} | {slower / seconds:.0f}"
        print(f"| {name} | {seconds:.3f} | {max(peaks):.0f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
