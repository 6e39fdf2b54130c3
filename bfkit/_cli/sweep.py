"""`bfkit sweep`: run what a plan still lacks, and store each run as it ends."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.sweep import store
from bfkit.sweep._plans.grid import Run, describe
from bfkit.sweep._workers import cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN.yaml", help="what to run")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="local processes (default: one per core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the sweep's folder (default: runs/sweeps/PLAN)"
    )
    parser.add_argument(
        "--max-runs", type=int, metavar="N", help="stop after N runs; 0 only checks and counts"
    )
    parser.add_argument(
        "--replace", action="store_true", help="go on though the plan leaves out finished runs"
    )
    parser.add_argument("--pack", action="store_true", help="gather the results into one file")


def run(args: argparse.Namespace) -> int:
    """0 if every run that was tried succeeded, 1 if any failed, 130 if interrupted."""
    from bfkit.sweep._plans.plan import read_plan

    if args.workers is not None:
        validate.whole("--workers", args.workers, 1)
    if args.max_runs is not None:
        validate.whole("--max-runs", args.max_runs, 0)
    if args.scheduler == "":
        raise InputError("--scheduler needs an address such as tcp://127.0.0.1:8786")
    plan = read_plan(args.plan)
    folder = args.out or Path("runs", "sweeps", args.plan.stem)
    dry = args.max_runs == 0 and not args.pack
    if not args.replace:
        kept = store.with_earlier_revisions(folder, plan.runs)
        if older := sum(old.key != new.key for old, new in zip(kept, plan.runs)):
            _say(f"{older:,} run(s) are of a method's earlier revision; --replace redoes them.")
        plan = replace(plan, runs=kept)
    if (others := store.finished_elsewhere(folder, plan.runs)) and not args.replace:
        clash = (
            f"{folder} shows {others:,} finished run(s) that this plan leaves out. Choose another "
            "--out, or add --replace: they then stay on disk, and count again if a plan lists them"
        )
        if not dry:
            raise InputError(clash)
        _say(f"{clash}.")

    records = store.read_records(folder, (run.key for run in plan.runs))
    status = {key: record["status"] for key, record in records.items()}
    for damage in {
        r["error"] for r in records.values() if r["status"] == "missing" and "error" in r
    }:
        print(f"{damage}; what it held counts as missing.", file=sys.stderr)
    unique = {run.key: run for run in plan.runs}.values()
    # Runs that failed before come last, so that they cannot use up --max-runs every time.
    todo = [run for wanted in ("missing", "failed") for run in unique if status[run.key] == wanted]
    todo = todo[: args.max_runs]
    _say(f"{_tally(plan.runs, status)}; running {len(todo):,}.")
    if dry:
        return 0
    _keep_edits(folder)
    store.write_index(folder, plan.text, plan.runs)
    store.export(folder)
    interrupted = False
    try:
        if todo:
            _run_all(todo, folder, status, args)
    except KeyboardInterrupt:
        interrupted = True
        _say("Interrupted. Run the same command to go on.")
    if args.pack:
        store.pack(folder, plan.text, plan.runs)
    _keep_edits(folder)
    store.export(folder)
    _say(f"{_tally(plan.runs, status)}. Results: {folder}")
    return 130 if interrupted else int(any(status[run.key] == "failed" for run in todo))


def _keep_edits(folder: Path) -> None:
    if moved := store.keep_edits(folder):
        print(
            f"results.csv was edited, and is kept as {moved}. Edits do not enter the sweep: to add "
            "a method of your own, name it in the plan as file.py:function.",
            file=sys.stderr,
        )


def _run_all(
    todo: Sequence[Run], folder: Path, status: dict[str, str], args: argparse.Namespace
) -> None:
    workers = min(args.workers or _cores(), len(todo))
    if not args.scheduler:  # only our own workers are sure to share our disk
        todo = [_resumable(run, folder) for run in todo]
    with cluster.connect(args.scheduler, workers) as client:
        finished = cluster.outcomes(client, todo, lambda text: print(text, file=sys.stderr))
        for count, (run, (record, outputs)) in enumerate(finished, 1):
            store.write_record(folder, run.key, {"labels": run.labels, **record}, outputs)
            status[run.key] = record["status"]
            _say(f"[{count}/{len(todo)}] {_name(run)}: {_verdict(record)}")


def _resumable(run: Run, folder: Path) -> Run:
    return replace(run, job=run.job | {"checkpoint": str(store.checkpoint(folder, run.key))})


def _cores() -> int:
    """Physical cores within this process's limits: two threads of one core would distort times."""
    try:
        import psutil
        from dask.system import CPU_COUNT
    except ImportError:
        return 1  # connect() then says what to install
    return min(CPU_COUNT, psutil.cpu_count(logical=False) or CPU_COUNT)


def _say(text: str) -> None:
    print(text, flush=True)


def _tally(runs: Sequence[Run], status: dict[str, str]) -> str:
    count = Counter(status[run.key] for run in runs)
    return f"{count['done']:,} of {len(runs):,} runs done, {count['failed']:,} failed"


def _name(run: Run) -> str:
    labels = run.labels
    if "lesson" in labels:
        return describe(labels)
    return f"{labels['task']}, {labels['variant']}, seed {labels['seed']}"


def _verdict(record: dict[str, Any]) -> str:
    if record["status"] == "failed":
        return f"FAILED: {record['error'].splitlines()[-1]}"
    results, took = record["results"], f"{record['seconds_run']:.1f} s"
    if "programs_to_solve" not in results:
        return f"done in {took}"
    if results["solved"]:
        return f"solved after {results['programs_to_solve']:,} programs ({took})"
    return f"unsolved after {results['programs_run']:,} programs ({took})"
