"""Training speed against the processor's limit, start-up time, and memory."""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

from threadpoolctl import threadpool_limits

from bfkit import bf
from tests.benchmarks.limit import program_limit

ROUNDS = 7
FIRST_UPDATE = "from bfkit import bf; bf.train('reverse', preset='paper', budget=64)"
PEAK_MEMORY = """
import resource, sys
from bfkit import bf
bf.train('reverse', 'pqt', preset='paper', budget=6400)
unit = 1 if sys.platform == 'darwin' else 1024
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""


def speed(method, preset, budget, **settings):
    start = time.perf_counter()
    result = bf.train(
        "reverse",
        method,
        preset=preset,
        budget=budget,
        stop_on_success=False,
        progress=False,
        **settings,
    )
    return result.programs_run / (time.perf_counter() - start)


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, env=os.environ | variables
    ).stdout


def ratio(first, second):
    return statistics.median(first() / second() for _ in range(ROUNDS))


def first_update(cache):
    start = time.perf_counter()
    python(FIRST_UPDATE, NUMBA_CACHE_DIR=cache)
    return time.perf_counter() - start


def bytes_per_update():
    """How fast the peak grows. Only the history does, so small updates measure it as well."""
    peaks = []
    for updates in (300, 1300):
        tracemalloc.start()
        bf.train("reverse", "pqt", preset="paper", sizes=[1], max_length=1, budget=64 * updates)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return (peaks[1] - peaks[0]) / 1000


def main():
    for method in ("a2c", "pqt", "genetic"):
        speed(method, "paper", 640)  # compiles, or loads the cache
    for method in ("reinforce", "pqt"):
        # The limit is taken anew beside each run, so that both see the same load.
        pairs = [(speed(method, "paper", 6400), program_limit()) for _ in range(ROUNDS)]
        rate, limit = map(statistics.median, zip(*pairs))
        share = statistics.median(rate / limit for rate, limit in pairs)
        print(
            f"{method}, paper preset: {rate:,.0f} programs a second, {share:.0%} of the limit of "
            f"{limit:,.0f} (target 75%)"
        )
    for preset, budget in (("paper", 6400), ("classroom", 64_000)):
        gain = ratio(
            partial(speed, "reinforce", preset, budget, workers=2),
            partial(speed, "reinforce", preset, budget),
        )
        print(f"two workers, {preset} preset: {gain:.2f} times one (target 1.7 at the paper's)")
    for method in ("reinforce", "a2c", "pqt", "random", "genetic"):
        print(f"{method}, classroom preset: {speed(method, 'classroom', 50_000):,.0f} a second")

    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (first_update(cache) for _ in range(2))
    print(f"a new process, to its first update: {warm:.1f} s (target 3 s)")
    print(f"the first ever compiles for {cold - warm:.1f} s more")
    if sys.platform != "win32":
        start_up, history = int(python(PEAK_MEMORY)), bytes_per_update() * 20_000_000 / 64
        print(
            f"memory: {start_up / 1e6:.0f} MB in a short run, and by extrapolation "
            f"{(start_up + history) / 1e6:.0f} MB after 20 million programs (target 500 MB)"
        )
    # Last, since a child process starts with its parent's peak of memory.
    if importlib.util.find_spec("torch"):
        from tests.benchmarks import pytorch_update

        for fused, name in ((False, "a plain loop"), (True, "its fused LSTM for the gradient")):
            gain = ratio(
                partial(speed, "reinforce", "paper", 3200), partial(pytorch_update.speed, 10, fused)
            )
            print(f"reinforce against PyTorch with {name}: {gain:.1f} times as fast")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
