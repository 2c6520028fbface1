"""Time and peak memory of reading a 450k methylation matrix, with samples in rows and in columns.

Run as `python -m benchmarks.reading`. It writes about 1.3 GB at a time to a scratch folder.
"""

import argparse
import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

MISSING_SHARE = 0.01
# Beta values to four decimals, and the text for a missing one.
CELLS = np.array([f"0.{number:04d}" for number in range(10_000)] + ["NA"], dtype=object)


def write_matrix(path: Path, samples: int, probes: int, samples_in: str) -> None:
    rng = np.random.default_rng(0)
    ids = [f"TCGA-AA-{number:04d}-01" for number in range(samples)]
    names = [f"cg{number:08d}" for number in range(probes)]
    rows, columns = (ids, names) if samples_in == "rows" else (names, ids)
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        file.write("\t".join(["sample", *columns]) + "\n")
        for row in rows:
            codes = np.minimum(rng.integers(round(10_000 / (1 - MISSING_SHARE)), size=len(columns)), 10_000)
            file.write("\t".join([row, *CELLS[codes].tolist()]) + "\n")


def measure(path: Path) -> str:
    from mlwgpu import read_table

    wall, cpu = time.perf_counter(), time.process_time()
    frame = read_table(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{frame.shape}, {wall:.1f} s ({cpu:.1f} s of CPU), peak memory {peak / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=369)
    parser.add_argument("--probes", type=int, default=485_577)
    parser.add_argument("--gzip", action="store_true", help="compress the files")
    arguments = parser.parse_args()
    for samples_in in ("rows", "columns"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / ("matrix.tsv.gz" if arguments.gzip else "matrix.tsv")
            write_matrix(path, arguments.samples, arguments.probes, samples_in)
            # A fresh process, so that the peak is this read's alone.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                print(f"samples in {samples_in}: {worker.submit(measure, path).result()}", flush=True)


if __name__ == "__main__":
    main()
