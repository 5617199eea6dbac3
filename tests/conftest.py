import os
from pathlib import Path

import pytest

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
