"""What the benchmarks share: a Spark session, frames from arrays, clocks and tables."""

import contextlib
import gzip
import logging
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_info

ROOT = Path(__file__).resolve().parent.parent
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's package dataset-fashion-mnist
SCRATCH = tempfile.TemporaryDirectory(prefix="sparkdl-bench-")

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")


def session(master="local[2]", **conf):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master(master).config("spark.ui.showConsoleProgress", "false")
    spark = builder.config(map={"spark.driver.memory": "4g", "spark.ui.enabled": "false", **conf}).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def scratch() -> str:
    return tempfile.mkdtemp(dir=SCRATCH.name)


def write_parquet(features, labels, files=2) -> str:
    folder = scratch()
    for n, (x, y) in enumerate(zip(np.array_split(features, files), np.array_split(labels, files))):
        table = pa.table({"features": pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1]), "label": y})
        pq.write_table(table, f"{folder}/{n}.parquet", row_group_size=max(1, (16 << 20) // x[0].nbytes))
    return folder


def fashion(part):
    images, labels = (
        gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes()) for kind in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784), np.frombuffer(
        labels, np.uint8, offset=8
    ).astype(np.int64)


def steady(ends) -> float:
    """Seconds a cycle: the median over ten stretches of the mean within each, after a fifth of the run as warm-up."""
    gaps = np.diff(ends)[len(ends) // 5 :]
    return float(np.median([stretch.mean() for stretch in np.array_split(gaps, min(10, len(gaps)))]))


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def drain(frame):
    frame.write.format("noop").mode("overwrite").save()


def run_timed(command) -> float:
    """Seconds. Nothing watches its memory, which would take a share of the cores."""
    started = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr[-4000:]}")
    return time.perf_counter() - started


def run_measured(command, **options):
    """Seconds, peak MB over all its processes (proportional set size), and peak MB of its Python driver."""
    started, peak, driver = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, **options)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                sizes = {each: each.memory_full_info().pss for each in (process, *process.children(recursive=True))}
                drivers = [each for each in process.children() if "pyspark.daemon" not in each.cmdline()]
                peak, driver = (
                    max(peak, sum(sizes.values())),
                    max([driver, *(each.memory_info().rss for each in drivers)]),
                )
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(1)
        log.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{log.read()[-4000:]}")
    return time.perf_counter() - started, peak / 2**20, driver / 2**20


def machine() -> str:
    blas = [
        f"{each['internal_api']} {each.get('architecture')}" for each in threadpool_info() if each["user_api"] == "blas"
    ]
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, NumPy {np.__version__} on {blas[0] if blas else 'its own BLAS'}"
    )


def run_cases(cases):
    """Those named on the command line, or all."""
    logging.getLogger("sparkdl").setLevel("ERROR")  # random rows make any generator look collapsed
    print(machine())
    for name in sys.argv[1:] or cases:
        cases[name]()


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    texts = [
        (f"{cell:,.0f}" if cell >= 1000 else f"{cell:.3g}") if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print("| " + " | ".join(texts) + " |", flush=True)
