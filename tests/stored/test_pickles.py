import copy
import pickle
import pickletools

import numpy as np
import pytest

import streamkern as sk

from . import cases
from .cases import MATURE

OWN = [case for case in cases.ESTIMATORS if case != "pipeline"]


@pytest.mark.parametrize("case", OWN)
def test_a_pickle_with_a_flipped_bit_is_refused(case):
    saved = pickle.dumps(cases.estimator(case))
    start, random = saved.index(b"SKRN"), np.random.default_rng(0)
    end = start + len(cases.estimator(case).__getstate__())
    for place in [*range(start, start + 40), *random.integers(start, end, 300).tolist()]:
        damaged = bytearray(saved)
        damaged[place] ^= 1 << int(random.integers(8))
        with pytest.raises(ValueError, match=r"checksum|not saved streamkern state"):
            pickle.loads(damaged)


@pytest.mark.parametrize("case", [*OWN, "Adaptive"])
def test_outside_its_envelope_a_pickle_has_only_the_public_class(case):
    thing = sk.Adaptive(5) if case == "Adaptive" else cases.estimator(case)
    values = [value for code, value, _ in pickletools.genops(pickle.dumps(thing, 4)) if value is not None]
    assert values[2:] == [type(thing).__module__, type(thing).__name__, thing.__getstate__()]
    assert getattr(sk, type(thing).__name__) is type(thing)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("case", OWN)
def test_teaching_a_copy_leaves_the_original(case, duplicate):
    original, later = cases.estimator(case), range(MATURE, 200)
    assert cases.run(case, duplicate(original), later) == cases.run(case, original, later)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_copies_of_a_smoother_its_model_and_streams_are_independent(duplicate):
    smoother, streams = cases.smoother("nw mature"), sk.Streams()
    streams["a", 1] = smoother
    before = smoother.to_bytes()
    duplicate(smoother).update(cases.CALENDAR[-1], 3.0)
    duplicate(smoother.model).learn_one(5.0, 3.0)
    (twin := duplicate(streams)).update(("a", 1), cases.CALENDAR[-1], 3.0)
    assert (twin["a", 1].readings, smoother.to_bytes()) == (MATURE + 1, before)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_needs_nothing_to_be_picklable(duplicate):
    model, label = sk.KernelClassifier(1.0), lambda: None
    model.learn_one({label: 1.0}, label)
    assert duplicate(model).predict_one({label: 1.0}) is label


class Labelled(sk.NadarayaWatson):
    def __init__(self, label, window=5):
        super().__init__(2.0, window=window)
        self.label, self._notes = label, ["kept"]


def test_a_subclass_keeps_its_own_attributes():
    model = Labelled("tank")
    model.learn_many([1, 2], [3, 5])
    twin = pickle.loads(pickle.dumps(model))
    assert (type(twin), vars(twin), twin.predict_one(1)) == (Labelled, vars(model), model.predict_one(1))
