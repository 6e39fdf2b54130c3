"""`bfkit sweep`: find what a plan's folder lacks, hand that to workers, and store each result."""

import sys
from collections import Counter
from pathlib import Path

from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.sweep import _cluster, _lessons, _plan, _searches, store
from bfkit.sweep._plan import Run


def sweep(
    plan: Path,
    /,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Path | None = None,
    max_runs: int | None = None,
    replace: bool = False,
    pack: bool = False,
) -> int:
    """Run what a plan still lacks. The exit status is 1 if a run failed.

    Args:
        plan: A YAML file that says what to run.
        workers: Local processes. By default, one for each core.
        scheduler: The address of a running Dask scheduler, to use in their place.
        out: The sweep's folder. By default, runs/sweeps/PLAN.
        max_runs: Stop after this many runs. 0 only checks the plan and counts.
        replace: Go on although the plan leaves out finished runs, and redo outdated ones.
        pack: Gather the results into one file.
    """
    for name, value, least in (("--workers", workers, 1), ("--max-runs", max_runs, 0)):
        validate.whole(name, least if value is None else value, least)
    if scheduler == "" or (scheduler and workers):
        raise InputError("give --workers, or --scheduler with an address such as tcp://HOST:8786")
    folder, is_dry = out or Path("runs", "sweeps", plan.stem), max_runs == 0 and not pack
    (text, runs), records = read_plan(plan), store.records(folder)
    status = {key: record["status"] for key, record in records.items()}
    shown = {run["key"] for run in store.planned(folder) if status.get(run["key"]) == "done"}
    if not replace:
        runs = _keeping([records[key] for key in shown - {run.key for run in runs}], runs, is_dry)
    for record in records.values():
        if record["status"] == "missing":
            print(f"{record['error']}; what it held counts as missing.", file=sys.stderr)

    def tally() -> str:
        count = Counter(status.get(run.key) for run in runs)
        return f"{count['done']:,} of {len(runs):,} runs done, {count['failed']:,} failed"

    todo = list({run.key: run for run in runs if status.get(run.key) != "done"}.values())
    # Runs that failed before come last, so that they cannot use up --max-runs every time.
    todo = sorted(todo, key=lambda run: status.get(run.key) == "failed")[:max_runs]
    print(f"{tally()}; running {len(todo):,}.", flush=True)
    if is_dry:
        return 0
    store.show(folder, text, runs)
    for run in () if scheduler else todo:  # only our own workers share our disk
        run.job["checkpoint"] = str(store.checkpoint(folder, run.key))
    try:
        ended = _cluster.outcomes(todo, scheduler or workers)
        for count, (run, (record, outputs)) in enumerate(ended, 1):
            store.write_record(folder, run.key, {"labels": run.labels, **record}, outputs)
            status[run.key] = record["status"]
            print(f"[{count}/{len(todo)}] {_describe(run, record)}", flush=True)
    finally:
        if pack:
            store.pack(folder, text, runs)
        store.show(folder, text, runs)
        print(f"{tally()}. Results: {folder}")
    return int(any(status[run.key] == "failed" for run in todo))


def read_plan(path: Path) -> tuple[str, list[Run]]:
    """The plan's text, and its runs. All of it is checked before any run starts."""
    text = files.read_text(path, 200_000)
    try:
        if not isinstance(plan := _plan.parse(text), dict):
            raise InputError("a plan holds `tasks:` and `methods:`, or `lesson:`, one to a line")
        return text, (_lessons if "lesson" in plan else _searches).expand(plan, path.parent)
    except (ValueError, OSError) as error:  # the system's too, for a name that no file can have
        raise InputError(f"{path}: {error!s:.850}") from None


def _keeping(left_out: list[store.Record], runs: list[Run], is_dry: bool) -> list[Run]:
    """The runs, with the keys of the finished ones that are only of an earlier revision."""
    older = _searches.earlier_keys(runs, left_out)
    if older:
        print(f"{len(older):,} run(s) are of a method's earlier revision; --replace redoes them.")
    if count := len(left_out) - len(set(older.values())):
        clash = (
            f"the folder shows {count:,} finished run(s) that this plan leaves out. Choose "
            "another --out, or add --replace: they stay on disk, and count if a plan lists them"
        )
        if not is_dry:
            raise InputError(clash)
        print(f"Note: {clash}.")
    return [run._replace(key=older.get(run.key, run.key)) for run in runs]


def _describe(run: Run, record: store.Record) -> str:
    is_lesson, name = "lesson" in run.labels, "{task}, {variant}, seed {seed}"
    name = _plan.describe(run.labels) if is_lesson else name.format(**run.labels)
    if record["status"] == "failed":
        return f"{name}: FAILED: {record['error'].splitlines()[-1]}"
    results, took = record["results"], f"{record['seconds_run']:.1f} s"
    if is_lesson:
        return f"{name}: done in {took}"
    programs = results["programs_to_solve"] or results["programs_run"]
    return f"{name}: {'' if results['solved'] else 'un'}solved after {programs:,} programs ({took})"
