import os
from pathlib import Path

import pytest

# Before numpy loads: idle BLAS threads would spin on the cores that the chains need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from neurolocus.inference import demo_study, fit_joint


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("NEUROLOCUS_REFERENCE_DATA")
    if not folder:
        pytest.skip("NEUROLOCUS_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def demo():
    return demo_study()


@pytest.fixture(scope="session")
def demo_result(demo):
    return fit_joint(demo)
