"""How the table synthesizer's cost grows with columns, and how quickly it samples.

python benchmarks/wide_tables.py [wide] [sampling] [--data DATA] [--widths 300 1500] [--steps 50] [--rows 10000000]

`wide` fits 10,000 rows of numbers and categories, which all follow five hidden factors, in a new process for each
width. A default fit of such a table takes up to 1,400 steps; `--steps` cuts it short, and the last column adds the
others at the measured pace. `sampling` needs DATA/adult.csv, and times a whole job that writes rows to Parquet.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import ROOT, heading, machine, row, run_measured, run_timed, scratch, session

ROWS, FACTORS = 10_000, 5


def write_wide(columns):
    random, path = np.random.default_rng(0), f"{scratch()}/wide.parquet"
    values = random.normal(size=(ROWS, FACTORS)) @ random.normal(size=(FACTORS, columns))
    values += random.normal(size=values.shape)
    arrays = [x.round(2) if n % 3 else np.char.add("k", x.astype(int).astype(str)) for n, x in enumerate(values.T)]
    pd.DataFrame({f"m{n}": array for n, array in enumerate(arrays)}).to_parquet(path)
    return path


def fit(path, steps, result):
    """This runs in the measured process."""
    from sparkdl.ml import TableSynthesizer
    from sparkdl.tabular.generators import AutoregressiveGenerator

    frame, ends = session(**{"spark.driver.memory": "1g"}).read.parquet(path), []
    started = time.perf_counter()
    model = TableSynthesizer(maxIter=int(steps), callbacks=[lambda _: ends.append(time.perf_counter())]).fit(frame)
    whole, step = time.perf_counter() - started, float(np.median(np.diff(ends)))
    assert len(model.sample_arrow(10, seed=0).schema) == len(frame.columns)
    steps_left = AutoregressiveGenerator.default_steps(ROWS) - len(model.history)
    Path(result).write_text(json.dumps([ends[0] - started, step, whole, whole + step * steps_left]))


def wide(options):
    heading("Columns", "To the first step, s", "A step, s", "This fit, s", "Peak MB", "A default fit, s")
    for columns in options.widths:
        result = Path(scratch()) / "result.json"
        _, peak, _ = run_measured([sys.executable, __file__, "--fit", write_wide(columns), options.steps, result])
        first, step, whole, projected = json.loads(result.read_text())
        row(f"{columns:,}", first, step, whole, f"{peak:,.0f}", projected)


def sampling(options):
    def job(name, output, *arguments):
        return ["spark-submit", "--master", "local[2]", ROOT / f"jobs/{name}.py", "--output", output, *arguments]

    fitted = f"{scratch()}/adult.parquet"
    subprocess.run(job("synthesize", fitted, "--input", options.data / "adult.csv"), check=True, capture_output=True)
    command = job("generate", f"{scratch()}/out.parquet", "--model", f"{fitted}.model", "--rows", options.rows)
    heading("Adult rows to Parquet", "Whole job, s")
    row(f"{options.rows:,}", run_timed(command))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="*", default=["wide", "sampling"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--widths", nargs="+", type=int, default=[300, 1500])
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--fit", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fit:
        return fit(*options.fit)
    if "sampling" in options.cases and not options.data:
        parser.error("sampling needs --data")
    print(machine())
    for case in options.cases:
        {"wide": wide, "sampling": sampling}[case](options)


if __name__ == "__main__":
    main()
