"""What the user has said about a sensor."""

from streamkern.core.jit import inlined
from streamkern.core.packs import anywhere
from streamkern.core.structs import Struct, Wide, struct
from streamkern.declarations.sensors import KINDS

AUTO, LEVEL, COUNTER, AMOUNT, HELD = range(len(KINDS))


@struct
class Options(Struct):
    robust: int
    wrap: float  # 0 for none
    timescale: float  # 0 for none
    period: float  # the shortest that there may be; 0 for none
    kind: int
    lowest: float  # the bounds, which may be infinite
    highest: float
    has_codes: int
    codes: Wide  # that stand for a missing reading; infinite in the lanes that are not used


@inlined
def is_code(options: Options, value: float) -> bool:
    return options.has_codes != 0 and anywhere(options.codes == value)
