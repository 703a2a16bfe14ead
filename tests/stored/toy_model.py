"""The least that a model needs: the mean of the readings since the last step, plus an offset."""

from dataclasses import dataclass

from streamkern.core.blocks import Block, Layout
from streamkern.core.rules import model as interface
from streamkern.core.structs import Struct, struct
from streamkern.models.model import Cost, Model, ModelState


@struct
class Sums(Struct):
    offset: float
    total: float
    count: int


@interface.learn.register(Sums)
def learn(sums, time, value):
    sums.total, sums.count = sums.total + value, sums.count + 1


@interface.restart.register(Sums)
def restart(sums):
    sums.total, sums.count = 0.0, 0


@interface.predict.register(Sums)
def predict(sums, rules, time):
    noise = rules.tracker[0].noise ** 2
    return sums.offset + sums.total / sums.count, noise / sums.count, 0.0, noise


class MeanState(ModelState):
    head = Sums
    cost = Cost(reading=0.5, size=1000)

    def __init__(self, offset):
        self.block = Block(Layout(Sums, {}, {}))
        self.address, self.block.head.offset = self.block.address, offset


@dataclass(frozen=True)
class Mean(Model):
    offset: float = 0.0

    def new_state(self):
        return MeanState(self.offset)
