"""Real Jupyter kernels that start at once, as forks of a process that has imported everything.

A cold start costs seconds. nbval and the tests of an installed copy still start cold.
"""

import multiprocessing
import os
import time

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        __name__,
        "bfkit.bf.plots",
        "bfkit.lesson",
        "bfkit.rasp.plots",
        "bfkit.returns.plots",
        "ipykernel.debugger",
        "ipykernel.kernelapp",
        "matplotlib.backends.backend_agg",
        "scipy.stats",
        "tests.warm_numba",
    ]
)


def _serve(arguments, environment, folder):
    import matplotlib
    from ipykernel.kernelapp import IPKernelApp  # not above, or tqdm would see a notebook in pytest

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"
    IPKernelApp.launch_instance(arguments)


class WarmKernel:
    """Stands in for the `Popen` that `jupyter_client.launch_kernel` returns."""

    stdin = stdout = stderr = None

    def __init__(self, command, env, cwd=None, **_):
        given = command[command.index("ipykernel_launcher") + 1 :], env, cwd or os.getcwd()
        self._process = SERVER.Process(target=_serve, args=given)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        # Jupyter signals the kernel's whole group, which must no longer be ours.
        while os.getpgid(self.pid) != self.pid:
            time.sleep(0.005)

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)
