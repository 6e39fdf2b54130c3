"""`bf.score_batch` on random 100-token programs for reverse, against the processor's limit."""

import statistics
import time

import numpy as np

from bfkit import bf
from tests.benchmarks.limit import program_limit

TARGET = 15
PROGRAMS = 64 * 1024


def programs_a_second(batch_size):
    task, rng, rates = bf.get_task("reverse"), np.random.default_rng(0), []
    for _ in range(5):
        batches = rng.integers(1, 9, (PROGRAMS // batch_size, batch_size, 100))
        start = time.perf_counter()
        for tokens in batches:
            bf.score_batch(tokens, task)
        rates.append(PROGRAMS / (time.perf_counter() - start))
    return statistics.median(rates)


if __name__ == "__main__":
    limit = program_limit()
    print(f"limit: {limit:,.0f} programs a second")
    for batch_size in (64, 4096):
        rate = programs_a_second(batch_size)
        print(
            f"score_batch, {batch_size} programs a call: {rate:,.0f} a second, "
            f"{rate / limit:.1f} times the limit (target {TARGET})"
        )
