import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the references' small matrices only lose by threads

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="module")
def browser():
    from browsing import launched  # only the pages' tests need Playwright

    with launched() as running:
        yield running
