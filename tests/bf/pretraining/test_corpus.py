import gzip
from pathlib import Path

import numpy as np
import pytest

from bfkit import InputError, bf
from tests import mutations
from tests.benchmarks import other_tasks
from tests.bf.oracles import plain_passes

SOLVED = 0.999  # no program that fails a case earns this much
SHIPPED = Path(bf.__file__).parent / "_pretraining" / "corpus.txt.gz"


@pytest.fixture(scope="module")
def shipped():
    """The programs, and their tokens."""
    lines = gzip.decompress(SHIPPED.read_bytes()).decode().splitlines()
    programs = [line for line in lines if not line[0].isalpha()]
    text = "".join(code.ljust(48, "_") for code in programs).encode()
    tokens = text.translate(bytes.maketrans(bf.SYMBOLS.encode(), bytes(range(9))))
    return np.frombuffer(tokens, np.uint8).reshape(-1, 48)


def solutions(tokens, task):
    near = tokens[bf.score_batch(tokens, bf.Task("", task.base, task.cases[:1])) > SOLVED]
    return [bf.to_code(row).rstrip("_") for row in near[bf.score_batch(near, task) > SOLVED]]


def test_no_program_of_the_shipped_corpus_solves_a_benchmark_task(shipped):
    tasks = [bf.get_task(name) for name in bf.PAPER_TASKS + bf.WARM_UP_TASKS]
    tasks += [other_tasks.get_task(name) for name in other_tasks.UNSEEN]
    assert len(tasks) == 52 and len(shipped) > 100_000
    planted = np.vstack([shipped, bf.to_tokens(",[.,].".ljust(48, "_")).astype(np.uint8)])
    found = [(task.name, code) for task in tasks for code in solutions(planted, task)]
    assert found == [("echo", ",[.,].")]


def test_kept_out_programs_are_never_drawn_for_training():
    rng = np.random.default_rng(0)
    seen, unseen = (
        {row.tobytes() for row in bf.generated_examples(3000, rng, kept_out=side)[0]}
        for side in (False, True)
    )
    assert len(unseen) > 500 and not seen & unseen


def test_a_generated_task_is_what_a_program_of_the_corpus_does_on_the_plain_machine(shipped):
    for task in bf.generated_tasks(12, 1):
        cases = [*task.cases, *task.held_out]
        assert any(plain_passes(code, cases, task.base) for code in solutions(shipped, task))


def test_generated_tasks_repeat_for_a_seed():
    tasks = bf.generated_tasks(20, 3)
    assert tasks == bf.generated_tasks(20, 3) and len({task.name for task in tasks}) == 20
    for others in (bf.generated_tasks(20, 4), bf.generated_tasks(20, 3, kept_out=True)):
        assert [task.cases for task in tasks] != [task.cases for task in others]
    assert sum(len(task.cases) == 16 and len(task.held_out) > 0 for task in tasks) > 12
    with pytest.raises(InputError, match="count must be a whole number from 0 to 2000"):
        bf.generated_tasks(10**6, kept_out=True)


def test_training_sees_a_task_as_a_user_s_is_seen():
    """A task with no input has one case, so the two ways to a context must meet exactly."""
    model, compared = bf.Model.untrained(), 0
    tokens, contexts = bf.generated_examples(500, np.random.default_rng(0))
    for row, context in zip(tokens, contexts):
        if context[-1] == 1:  # the last number is 1 / cases
            code = bf.to_code(row)
            tasks = [bf.Task("", n, [([], bf.run(code, base=n).output)]) for n in (2, 27, 256)]
            tasks = [task for task in tasks if len(task.cases[0].output) <= 100]
            assert any(np.array_equal(context, model.context(task)) for task in tasks)
            compared += 1
    assert compared > 5


def test_a_corpus_file_loads_whole_or_not_at_all(tmp_path):
    start, path = bf.Model.untrained((2,), (2,)), tmp_path / "corpus.txt.gz"

    def read(path):
        model = bf.pretrain(programs=path, start=start, size="tiny", steps=1, progress=False)
        assert model.notes["programs"] == 3

    whole = gzip.compress(b"bfkit corpus 1\nlist\n,[.,]\n,.\nbits\n,+.\n", mtime=0)
    path.write_bytes(whole)
    read(path)
    assert mutations.refusals(read, path, whole) > 200
    for text, message in [
        ("bfkit corpus 2\n", "upgrade bfkit"),
        ("bfkit corpus 1\n", "damaged"),
        ("bfkit corpus 1\nlist\n,.]\n", "damaged"),
        ("bfkit corpus 1\nlist\n,x.\n", "damaged"),
    ]:
        path.write_bytes(gzip.compress(text.encode()))
        with pytest.raises(InputError, match=message):
            read(path)
