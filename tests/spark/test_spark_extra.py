import sys
from importlib import import_module

import pytest


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "streamkern.spark", raising=False)
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[spark\]"'):
        import_module("streamkern.spark")
