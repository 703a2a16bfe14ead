"""Nadaraya-Watson regression over the time of a cycle, with a bin for a kernel and a fading memory.

Time is cut into slots, which go round the bins. A slot adds up its values, and as it ends their mean x joins
its bin's. At the bin's n-th visit that is

    mean += (x − mean) / min(n, memory).

Between the centres of the bins, the profile is a straight line.
"""

import math

from streamkern.core.jit import inlined
from streamkern.core.structs import Byte, Run, Single, Struct, struct

ODD = 6.0  # times the usual miss
DOUBTED = 1e-12  # the weight of a value that counts only in a slot of its own
_LARGEST = 1e30  # that single precision holds with room to spare
_SURE = 2  # visits after which a bin knows what is odd
_BORNE_OUT = 3  # odd visits; a weekend is no new habit
_MISS_MEMORY = 120.0  # slots


@struct
class Bin(Struct):
    _pack_ = 2
    mean: Single
    visits: Byte
    odd: Byte  # visits in a row that were oddly high, or low if negative


@struct
class Profile(Struct):
    first: int  # of its bins
    size: int  # 0 if there is no such profile
    rate: float  # slots to a unit of time
    memory: float  # visits
    slot: float  # the open one,
    place: int  # its bin,
    total: float  # and its values
    weight: float
    previous: float  # the mean that the bin before it had until its last visit
    usual_miss: float  # of a slot from its bin
    slots: float


@inlined
def _place(profile: Profile, slot: float) -> int:
    place = profile.place + (slot - profile.slot)
    if not 0.0 <= place < profile.size:
        place = min(
            max(slot - profile.size * math.floor(min(max(slot / profile.size, -1e18), 1e18)), 0.0),
            profile.size - 1,
        )
    return int(place)


@inlined
def open_bin(profile: Profile, bins: Run[Bin]) -> Bin:
    return bins[profile.first + profile.place]


@inlined
def next_bin(profile: Profile, bins: Run[Bin]) -> Bin:
    return bins[profile.first + (profile.place + 1 if profile.place + 1 < profile.size else 0)]


@inlined
def value_now(profile: Profile, bins: Run[Bin], time: float) -> float:
    """In the open slot. That has no part in it, so whatever the profile explains, it has predicted."""
    offset, here = time * profile.rate - profile.slot, open_bin(profile, bins).mean
    neighbour = profile.previous if offset < 0.0 else next_bin(profile, bins).mean
    return here + min(abs(offset), 0.5) * (neighbour - here)


@inlined
def value_at(profile: Profile, bins: Run[Bin], time: float) -> float:
    """The bins behind the open one have had a visit more. What that added is taken off round the cycle."""
    position = min(max(time * profile.rate, -1e18), 1e18)
    slot, last = float(math.floor(position)), profile.size - 1.0
    seam = (bins[profile.first + _place(profile, profile.slot - 1.0)].mean - profile.previous) / last
    place = _place(profile, slot)
    following = place + 1 if place < last else 0
    ahead = place - profile.place + (profile.size if place < profile.place else 0)
    before = bins[profile.first + place].mean - seam * ahead
    after = bins[profile.first + following].mean - (seam * (ahead + 1) if ahead < last else 0.0)
    return before + (position - slot) * (after - before)


@inlined
def slot_at(profile: Profile, time: float) -> float:
    return float(math.floor(min(max(time * profile.rate, -1e18), 1e18) + 0.5))


@inlined
def is_open_at(profile: Profile, time: float) -> bool:
    """Whether this is a time in the open slot."""
    return profile.slot <= time * profile.rate + 0.5 < profile.slot + 1.0


@inlined
def add(profile: Profile, value: float, weight: float) -> None:
    profile.total += weight * value
    profile.weight += weight


@inlined
def _close(profile: Profile, own: Bin) -> None:
    """An odd slot is left out. One that keeps coming outweighs all before it."""
    miss, limit = profile.total / profile.weight - own.mean, ODD * profile.usual_miss
    is_usual = profile.weight >= 1.0 and (abs(miss) <= limit or own.visits < _SURE)
    side = 0 if is_usual else 1 if miss > 0.0 else -1
    profile.slots = min(profile.slots + 1.0, _MISS_MEMORY)
    profile.usual_miss += (min(abs(miss), limit or math.inf) - profile.usual_miss) / profile.slots
    own.odd = own.odd + side if side * own.odd > 0 else side
    if abs(own.odd) == _BORNE_OUT:
        own.visits, own.odd, side = 1, 0, 0
    if side == 0:
        own.visits = min(own.visits + 1, math.ceil(profile.memory))
        mean = own.mean + miss / min(own.visits, profile.memory)
        own.mean = min(max(mean, -_LARGEST), _LARGEST)


@inlined
def move_to(profile: Profile, bins: Run[Bin], slot: float) -> float:
    """End the open slot, and open another. Returns the change in the former's bin."""
    own = open_bin(profile, bins)
    before = own.mean
    previous = (
        before if slot == profile.slot + 1.0 else bins[profile.first + _place(profile, slot - 1.0)].mean
    )
    if profile.weight:
        _close(profile, own)
    profile.place = _place(profile, slot)
    profile.slot, profile.previous, profile.total, profile.weight = slot, previous, 0.0, 0.0
    return own.mean - before


@inlined
def make_up_for(longer: Profile, bins: Run[Bin], shorter: Profile, place: int, change: float) -> None:
    """If one is a whole number of the other, with the same slots, keep their sum as one bin changes."""
    if abs(longer.rate - shorter.rate) < 1e-12 * shorter.rate and longer.size % shorter.size == 0:
        for index in range(longer.first + place, longer.first + longer.size, shorter.size):
            bins[index].mean -= change if bins[index].visits else 0.0
