"""`solve` says how far its program can be trusted, and what would settle a doubt."""

import itertools
import json

import pytest

from bfkit import bf
from bfkit._cli.main import main
from tests.bf.oracles import plain_passes, plain_run

# The second value is always 1 more than the first, so two rules fit: the second, or the first + 1.
AMBIGUOUS = [([n, n + 1], [n + 1]) for n in (3, 20, 7, 41, 12)]


def lists(rng):
    return [rng.randint(1, 30) for _ in range(rng.randint(1, 6))]


def like_a_file(rule, sampler, cases, held_out, seed=0):
    drawn = bf.Task.from_function(rule, sampler, cases=cases, held_out=held_out, seed=seed)
    return bf.Task("mine", 256, drawn.cases, drawn.held_out)


def solve(task, budget=300_000, **options):
    return bf.solve(task, seconds=None, budget=budget, **options)


def write(path, cases, held_out=()):
    rows = [
        ",".join([" ".join(map(str, x)), " ".join(map(str, y)), flag])
        for flag, part in (("no", cases), ("yes", held_out))
        for x, y in part
    ]
    path.write_text("\n".join(["input,output,held_out", *rows]))
    return str(path)


@pytest.mark.parametrize(
    "rule, sampler",
    [
        (lambda x: x[-1], lists),
        (lambda x: [2 * v for v in x], lists),
        (sum, lambda rng: [rng.randint(1, 30) for _ in range(3)]),
        (lambda x: x[0] % 2, lambda rng: [rng.randint(0, 200)]),
        (lambda x: [7], lists),
    ],
)
def test_a_right_program_is_verified_by_60_held_out_cases_and_not_by_5(rule, sampler):
    task = like_a_file(rule, sampler, 16, 60)
    result = solve(task, 3_000_000, shorten=False)
    assert (result.verdict, result.doubt) == ("verified", None)
    result = solve(bf.Task("few", 256, task.cases, task.held_out[:5]), 3_000_000, shorten=False)
    assert result.solved and result.verdict == "unverified" and "there are 5" in result.doubt


def test_held_out_cases_that_repeat_others_are_not_unseen():
    cases = [([n], [n]) for n in range(1, 100)]
    result = solve(bf.Task("", 256, cases, cases + [([200], [200])] * 60), shorten=False)
    assert result.verdict == "unverified" and "there are 1" in result.doubt


def test_unseen_cases_that_nearly_all_have_one_answer_verify_nothing():
    cases = [([n], [int(n == 0)]) for n in range(8)]
    result = solve(bf.Task("", 256, cases, [([n], [0]) for n in range(8, 88)]), shorten=False)
    assert result.verdict == "unverified" and "same output" in result.doubt


def test_a_constant_that_the_cases_leave_open_is_a_doubt_however_many_they_are():
    def under_23(leaving_out):
        cases = {n: ([n], [int(n < 23)]) for n in range(1, 140) if n not in leaving_out}
        held_out = [cases.pop(n) for n in list(cases) if n % 3 == 0 and n not in (21, 24)]
        return solve(bf.Task("", 256, cases.values(), held_out), 10**7, shorten=False)

    assert under_23(leaving_out=()).verdict == "verified"
    result = under_23(leaving_out=(22, 23))
    assert result.verdict == "unverified" and result.question.input in ([22], [23])


def test_no_unseen_case_is_needed_where_there_is_no_other_input():
    table = [(bits, [bits[0] ^ bits[1]]) for bits in itertools.product((0, 1), repeat=2)]
    assert solve(bf.Task("xor", 2, table), shorten=False).verdict == "verified"
    assert solve(bf.Task("xor", 2, table[:3]), shorten=False).verdict == "unverified"
    assert solve(bf.Task("constant", 9, [([], [2, 3])]), shorten=False).verdict == "verified"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", [max, lambda x: 3 in x, lambda x: x[0] > 12])
def test_a_program_for_a_small_file_is_never_verified(rule, seed):
    result = solve(like_a_file(rule, lists, 3, 3, seed), 100_000, seed=seed)
    assert result.verdict != "verified" and bool(result.doubt) == result.solved


def test_a_program_that_fails_a_held_out_case_is_no_success(tmp_path, capsys):
    cases = [([n], [n]) for n in range(1, 9)]
    path = write(tmp_path / "capped.csv", cases, [([9], [9]), ([50], [10])])
    result = solve(path, shorten=False)
    assert result.solved and result.verdict == "wrong" and result.question is None
    flags = ["solve", path, "--budget", "1e5", "--no-shorten"]
    assert main(flags) == 1
    program, verdict, *rest = capsys.readouterr().out.splitlines()
    assert plain_passes(program, cases)
    assert verdict == "FAILED on capped: it fails 1 of 2 held-out cases"
    assert "  input [50]: wanted [10], got [50]" in rest
    assert main([*flags, "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["solved"], report["verdict"], report["misses"]) == (False, "wrong", [])
    assert report["doubt"] == result.doubt


def test_a_program_that_fails_on_longer_inputs_is_wrong():
    task = bf.Task.from_function(lambda x: x if len(x) < 7 else [x[5] * 7 % 256], lists)
    result = solve(task, 100_000)
    assert result.solved and result.held_out_accuracy == 1 and result.longer_accuracy == 0
    assert (result.verdict, result.doubt) == ("wrong", "it fails 50 of 50 longer cases")


def test_a_program_that_leans_on_short_inputs_is_doubted_without_a_longer_case():
    task = like_a_file(lambda x: [*x, 0, 0][:2] if len(x) > 1 else [x[0], 0], lists, 16, 60)
    short = [[case for case in part if len(case.input) < 3] for part in (task.cases, task.held_out)]
    short[1] += [([a, b], [a, b]) for a in range(31, 38) for b in range(31, 38)]
    result = solve(bf.Task("", 256, *short), 2000)
    assert result.verdict == "unverified" and "on longer inputs" in result.doubt


@pytest.mark.parametrize("seed", range(3))
def test_from_bare_cases_shortening_keeps_a_general_program(seed):
    task = bf.get_task("echo-twice")
    result = solve(bf.Task("bare", 256, task.cases, task.held_out), 700_000, seed=seed)
    assert plain_passes(result.program, task.longer) and result.doubt is None


def test_a_shorter_cheat_that_meets_nothing_new_still_loses():
    """The search seldom finds both programs, so they are handed to its record here."""
    from bfkit.bf._solver import search, words
    from bfkit.bf._solver.judge import Grade, Judge

    task = like_a_file(lambda x: [v + i for i, v in enumerate(x)], lists, 48, 0)
    right = ",[[->+>+<<]>[-<+>]<.>>>+[->+>+<<]>[-<+>]<<,]"
    cheat = "++>+>>->,.,[++[-<+>]+++<.,]"  # its count sticks at 5
    assert not plain_passes(cheat, [([1] * 8, [*range(1, 9)])])
    judge = Judge.for_search(task, seed=0, deadline=0)
    for order in itertools.permutations([right, right + "+", cheat]):
        record = search._Record(task, judge)
        for program in order:
            grade, _, _, guesses = judge(list(words.read(program)))
            assert grade == Grade.GENERAL
            record.offer(program, grade, guesses, (0, 0.0))
        assert record.program == right


def test_two_programs_that_fit_give_a_question_whose_answer_refutes_one():
    result = solve(bf.Task("", 256, AMBIGUOUS), 100_000)
    x, output, rival, rival_output = result.question
    assert plain_passes(rival, AMBIGUOUS) and len(x) == 2 and output != rival_output
    assert [plain_run(code, x)[0] for code in (result.program, rival)] == [output, rival_output]
    settled = solve(bf.Task("", 256, [*AMBIGUOUS, (x, rival_output)]), shorten=False)
    assert settled.solved and settled.program != result.program


def test_the_command_prints_the_doubt_and_the_question(tmp_path, capsys):
    assert main(["solve", write(tmp_path / "pairs.csv", AMBIGUOUS), "--budget", "1e5"]) == 0
    report = capsys.readouterr().out
    assert "\nunverified: it takes 40 held-out cases" in report and "\nOn the input [" in report


def test_a_built_in_task_is_verified(capsys):
    assert main(["solve", "echo", "--budget", "1e5", "--no-shorten"]) == 0
    report = capsys.readouterr().out
    assert "passes 50 of 50 longer cases" in report and "\nverified" in report
