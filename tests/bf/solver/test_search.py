import itertools
import json
import time

import numpy as np
import pytest

from bfkit import bf
from bfkit._cli.main import main
from tests.bf.oracles import plain_passes

# No short program gives these outputs.
NOISE = bf.Task("noise", 256, np.random.default_rng(0).integers(1, 256, (12, 2, 4)).tolist())


def search(task, budget=20_000_000, **options):
    return bf.solve(
        task, **{"seconds": None, "progress": False, "shorten": False} | options, budget=budget
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["echo-twice", "print-hello", "count-up"])
def test_easy_tasks_are_solved_for_any_seed(name, seed):
    task, result = bf.get_task(name), search(name, seed=seed)
    assert result.solved and not result.misses
    assert plain_passes(result.program, task.cases + task.held_out, task.base)
    assert result.held_out_accuracy == (1 if task.held_out else None)
    assert plain_passes(result.program, task.longer, task.base, 10**6) and not result.doubt
    assert result.programs_to_solve == result.programs_run
    assert result.seconds_to_solve <= result.seconds


def test_shortening_gains_and_then_stops_by_itself():
    first, short = search("echo-second-seq"), search("echo-second-seq", 10**9, shorten=True)
    assert short.programs_to_solve == first.programs_to_solve
    assert len(short.program) <= min(len(first.program), len(",[,]+[,.]"))
    assert short.held_out_accuracy == 1 and short.programs_run < 10**7
    assert short.history.program.iloc[-1] == short.program


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("budget", [1, 2, 30_001])
def test_a_budget_is_exact_and_repeatable(budget, workers):
    one, again = (search(NOISE, budget, workers=workers) for _ in range(2))
    assert one.programs_run == budget
    assert one.history.drop(columns="seconds").equals(again.history.drop(columns="seconds"))


def test_the_seed_matters_and_the_name_and_held_out_cases_do_not():
    disguised = bf.Task("reverse", 256, NOISE.cases, [([1], [2])])
    program = search(NOISE, 30_000).program
    assert search(disguised, 30_000).program == program != search(NOISE, 30_000, seed=1).program


def test_failure_returns_the_best_program_and_its_misses():
    result = search(NOISE, 30_000)
    assert not result.solved and result.programs_to_solve is result.seconds_to_solve is None
    assert result.misses == [c for c in NOISE.cases if not plain_passes(result.program, [c])]
    assert bf.score(result.program, NOISE).reward == result.history.reward.max() > 0


def test_a_sampler_refutes_an_overfitted_program_but_never_shows_held_out_inputs():
    task = bf.Task.from_function(
        lambda x: x, lambda rng: [rng.randint(1, 4) for _ in range(rng.randint(1, 5))],
        cases=1, include=[[3]],
    )  # fmt: skip
    assert search(bf.Task("bare", 256, task.cases, task.held_out)).held_out_accuracy < 0.5
    assert search(task).held_out_accuracy == 1

    def sampler(rng):
        """No program could fit these outputs, so the search fails if it is given one of them."""
        case = task.sampler(rng)
        return (case.input, [9] * 6000) if case in task.held_out else case

    assert search(bf.Task("", 256, task.cases, task.held_out, sampler), 10**5).verdict == "verified"


def test_a_sampler_that_draws_no_cases_is_named():
    with pytest.raises(ValueError, match="sampler drew must be an input and an output"):
        search(bf.Task("t", 9, [([1], [1])], sampler=lambda rng: [1, 2, 3]))


def test_a_long_constant_is_spelt_out():
    task = bf.Task("greeting", 256, [([], b"Hello, World!")])
    assert plain_passes(search(task, 100_000).program, task.cases)


def test_the_clock_stops_it(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 10)
    result = bf.solve(NOISE, seconds=1, progress=False)
    assert result.programs_run > 0 and 1 <= result.seconds < 1.5


@pytest.mark.parametrize("loading, seconds, total", [(3, 10, 10), (20, 4, 22), (58, 60, 63)])
def test_loading_counts_but_leaves_time_to_search(loading, seconds, total, monkeypatch):
    ticks = itertools.chain([0], itertools.count(loading, 0.5))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    result = bf.solve(NOISE, seconds=seconds, progress=False)
    assert result.programs_run > 0 and total <= result.seconds <= total + 2


def test_an_interrupt_returns_the_best_so_far(monkeypatch):
    ticks = itertools.count()

    def clock():
        if next(ticks) == 10:
            raise KeyboardInterrupt
        return 0.0

    monkeypatch.setattr(time, "perf_counter", clock)
    result = search(NOISE)
    assert result.interrupted and bf.score(result.program, NOISE).reward > 0


def test_the_first_solution_stops_every_worker():
    result = search("echo", 10**12, workers=2)
    assert result.solved and result.programs_run == result.programs_to_solve


@pytest.mark.parametrize(
    "task, solved",
    [
        (bf.Task("silence", 2, [([1], [])]), True),
        (bf.Task("wide", 2**30, [([v], [v + 1]) for v in (5, 70_000, 2**29)]), True),
        (bf.Task("long", 256, [(x, x) for x in ([*range(1, 200)], [*range(90, 0, -1)])]), True),
        (bf.Task("at the step limit", 256, [([1] * 6000, [1] * 4999)]), False),
    ],
    ids=repr,
)
def test_odd_tasks(task, solved):
    result = search(task, 5_000_000 if solved else 5000, shorten=not task.cases[0].output)
    assert result.solved == solved == plain_passes(result.program, task.cases, task.base)


@pytest.mark.parametrize(
    "options", [{"seconds": -1}, {"seconds": None}, {"budget": 0}, {"workers": 0}, {"seed": 0.5}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        bf.solve("echo", **options)


def test_progress_is_shown_to_a_person_only(capsys, monkeypatch):
    search(NOISE, 1000, progress=True)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    search(NOISE, 1000)
    assert capsys.readouterr().err == ""
    search(NOISE, 1000, progress=True)
    assert "searching" in capsys.readouterr().err


def test_command_solves_a_text_file(tmp_path, capsys):
    path = tmp_path / "echo.csv"
    path.write_text("input,output\nab,ab\nhello,hello\nx,x\n")
    assert main(["solve", str(path), "--text", "--no-shorten", "--budget", "2e7"]) == 0
    program, verdict, *_ = capsys.readouterr().out.splitlines()
    assert plain_passes(program, [(b"hello", b"hello")])
    assert verdict == "passes 3 of 3 training cases"


@pytest.mark.parametrize(
    "flags, left", [([], 58), (["--seconds", "3"], 1.5), (["--budget", "9"], None)]
)
def test_command_counts_its_own_start(flags, left, monkeypatch):
    result, limits, clock = search("echo", 1), [], itertools.count(0, 2)
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    monkeypatch.setattr(bf, "solve", lambda task, seconds, **_: limits.append(seconds) or result)
    main(["solve", "echo", *flags])
    assert limits == [left]


def test_command_takes_the_readers_options(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("a,b,c,k\nx,y,120,1\nz,y,122,7\n")
    columns = ["--column", "input=a", "--column", "input=b", "--column", "output=c"]
    flags = [*columns, "--text", "input", "--ignore", "k", "--base", "200", "--budget", "1e4"]
    assert main(["solve", str(path), *flags, "--no-shorten"]) == 0
    assert "in base 200: input from a, b; output from c" in capsys.readouterr().out


def test_command_reports_misses_and_bad_input(capsys):
    assert main(["solve", "print-hello", "--budget", "1"]) == 1
    assert "input []: wanted [8, 5, 12, 12, 15], got []" in capsys.readouterr().out
    assert main(["solve", "print-hello", "--budget", "1", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["misses"][0]["output"] == [8, 5, 12, 12, 15]
    assert main(["solve", "revers"]) == 2
    assert "Did you mean 'reverse'" in capsys.readouterr().err
    assert main(["solve", "reverse", "--base", "10"]) == 2
    assert "for task files" in capsys.readouterr().err
