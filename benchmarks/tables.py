"""Synthetic tables: whole jobs at their defaults beside mostlyai-engine, scored afterwards by an outside judge.

python benchmarks/tables.py run DATA SAMPLES [CASE ...] [--seeds 0 1 2] [--peer-seeds 0] [--peer-minutes 10]
python benchmarks/tables.py score DATA SAMPLES JUDGE

`run` times the jobs, and needs a quiet machine. It keeps each sample and its time in the folder SAMPLES, where several
runs add up. `score` judges what is there, and prints the medians over seeds.

A CASE is adult, default, magic or flights, each also as in adult:gan, or growth. DATA holds adult.csv,
adult_test.csv, default.csv, magic.csv and flights.csv.gz. JUDGE is a script that takes TRAIN HOLDOUT SYNTHETIC TARGET
and prints JSON. --python names a Python that has what the judge needs, and mostlyai-engine.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from common import ROOT, heading, machine, row, run_measured, run_timed, scratch

TARGETS = {"adult": "income", "default": "default_payment_next_month", "magic": "class", "flights": "arr_delay"}
MEASURES = ["shape", "trend", "trend_clamped", "utility", "detection", "nearer_train"]
PEER = "mostlyai-engine"


def split(options, name):
    if name == "adult":
        return options.data / "adult.csv", options.data / "adult_test.csv"
    train, holdout = (options.samples / f"{name}-{part}.csv" for part in ("train", "holdout"))
    if not holdout.exists():
        table = pd.read_csv(next(options.data.glob(f"{name}.csv*")), dtype=str, keep_default_na=False)
        table = table.sample(frac=1, random_state=0)
        table[len(table) // 10 :].to_csv(train, index=False)
        table[: len(table) // 10].to_csv(holdout, index=False)
    return train, holdout


def job(output, *arguments):
    script = ROOT / "jobs/synthesize.py"
    return ["spark-submit", "--master", "local[2]", script, "--output", output, "--overwrite", *arguments]


def outside(options, *arguments):
    result = subprocess.run([options.python, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr[-4000:])
    return json.loads(result.stdout.splitlines()[-1])


def sample_path(options, name, method, seed):
    return options.samples / f"{name}-{method}-{seed}.parquet"


def record(options, name, method, seed, seconds, note=""):
    run = {"table": name, "method": method, "seed": seed, "seconds": seconds, "note": note}
    sample_path(options, name, method, seed).with_suffix(".run").write_text(json.dumps(run))
    row(*run.values())


def fit_table(options, name, method):
    train, _ = split(options, name)
    for seed in options.seeds:
        output = sample_path(options, name, method, seed)
        seconds = run_timed(job(output, "--input", train, "--method", method, "--seed", seed))
        record(options, name, method, seed, seconds, "whole job")
    for seed in options.peer_seeds if method == "autoregressive" else ():
        output = sample_path(options, name, PEER, seed)
        times = outside(options, ROOT / "benchmarks/mostly_peer.py", seed, options.peer_minutes, train, output)
        record(options, name, PEER, seed, times["fit"], f"fit alone, training capped at {options.peer_minutes:g} min")


def growth(options):
    train, _ = split(options, "flights")
    for times in (1, 10):
        folder = scratch()
        for n in range(times):
            shutil.copy(train, f"{folder}/{n}.csv")
        seconds, peak, driver = run_measured(job(f"{scratch()}/out.parquet", "--input", folder))
        row(f"flights, {times}x", "autoregressive", 0, seconds, f"whole job, {peak:,.0f} MB, driver {driver:,.0f} MB")


def run(options):
    options.samples.mkdir(parents=True, exist_ok=True)
    print(machine())
    heading("Table", "Method", "Seed", "Seconds", "Of what")
    for case in options.cases:
        name, _, method = case.partition(":")
        if name in TARGETS:
            fit_table(options, name, method or "autoregressive")
        else:
            {"growth": growth}[name](options)


def judged(options, name, sample, cache):
    if not cache.exists() or cache.stat().st_mtime < sample.stat().st_mtime:
        cache.write_text(json.dumps(outside(options, options.judge, *split(options, name), sample, TARGETS[name])))
    return json.loads(cache.read_text())


def score(options):
    runs = pd.DataFrame(json.loads(path.read_text()) for path in sorted(options.samples.glob("*.run")))
    heading("Table", "Method", "Seeds", *MEASURES, "utility of the real rows", "Seconds", "Of what")
    for (name, method), group in runs.groupby(["table", "method"]):
        samples = [sample_path(options, name, method, seed) for seed in group["seed"]]
        medians = pd.DataFrame(judged(options, name, each, each.with_suffix(".score")) for each in samples).median()
        real = judged(options, name, split(options, name)[0], options.samples / f"{name}.score")["utility"]
        figures = [float(medians[measure]) for measure in MEASURES]
        row(name, method, len(group), *figures, real, float(group["seconds"].median()), group["note"].iloc[0])


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    steps = parser.add_subparsers(required=True)
    running, scoring = steps.add_parser("run"), steps.add_parser("score")
    for step, function in ((running, run), (scoring, score)):
        step.add_argument("data", type=Path)
        step.add_argument("samples", type=Path)
        step.add_argument("--python", default=sys.executable)
        step.set_defaults(function=function)
    scoring.add_argument("judge")
    running.add_argument("cases", nargs="*", default=[*TARGETS, "adult:gan"])
    running.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    running.add_argument("--peer-seeds", nargs="*", type=int, default=[0, 1, 2])
    running.add_argument("--peer-minutes", type=float, default=10, help="the peer's max_training_time")
    options = parser.parse_args()
    options.function(options)


if __name__ == "__main__":
    main()
