import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # with so many libraries loaded, Python's own 700 costs a lot of time


@pytest.fixture(scope="session")
def reference():
    """The folder of answers recorded from outside programs."""
    named = os.environ.get("BFKIT_REFERENCE")
    folder = Path(named or Path(__file__).parents[2] / "shared" / "reference")
    if not folder.is_dir():
        if named:
            pytest.fail(f"BFKIT_REFERENCE names {named}, which is not a folder")
        pytest.skip("no recorded answers: set BFKIT_REFERENCE to their folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, which its children inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def warm_kernels(monkeypatch):
    """Notebooks that this process executes get kernels that are ready at once."""
    if hasattr(os, "fork"):
        from tests.warm_kernels import WarmKernel

        monkeypatch.setattr(
            "jupyter_client.provisioning.local_provisioner.launch_kernel", WarmKernel
        )
