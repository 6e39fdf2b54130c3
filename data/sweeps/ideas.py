"""A method and a reward of one's own, for `ideas.yaml` beside this file."""

from bfkit import bf


def climb(task, score, rng, length=24, children=64):
    """Keep one program. Change a few of its tokens in many ways, and go on from the best."""
    parent = rng.integers(1, 9, length)
    while True:  # score ends the run
        changed = rng.random((children, length)) < 2 / length
        programs = rng.integers(1, 9, changed.shape) * changed + parent * ~changed
        parent = programs[score(programs).argmax()]


def with_a_loop(program, task):
    """Our reward, and a little more for a program that loops."""
    return bf.score(program, task).reward + 0.05 * ("[" in program)
