"""The processor's limit on one core, against which the BF speeds are given as ratios."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

SIZE = 1024
FLOP_PER_PROGRAM = 1e7  # sampling and backpropagating one program at the paper's settings


def matrix_flops(repeats=12):
    """Floating-point operations a second in the fastest of some float32 1024³ products."""
    left, right = np.random.default_rng(0).random((2, SIZE, SIZE), np.float32)
    product = np.empty_like(left)
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.perf_counter()
            np.matmul(left, right, out=product)
            times.append(time.perf_counter() - start)
    return 2 * SIZE**3 / min(times)


def program_limit():
    """Programs a second, if training ran as fast as a large matrix product."""
    return matrix_flops() / FLOP_PER_PROGRAM


if __name__ == "__main__":
    print(f"limit: {program_limit():,.0f} programs a second")
