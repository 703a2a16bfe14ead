"""The default model again, in plain NumPy, for noisy readings in rising order of time.

It has only the weights in common with the product. Arrays of recent things have the newest first.
"""

from collections import deque
from importlib.resources import files
from types import SimpleNamespace

import numpy as np

AGES = np.arange(8)
RATES = np.geomspace(0.4, 0.003, 4)
GAINS = np.sqrt((2 - RATES) / RATES)
UNKNOWN = 1e280


def load_layers():
    shapes = [(81, 32), (33, 32), (33, 32), (97, 64), (65, 64), (65, 16)]
    numbers = np.load(files("streamkern") / "core/adaptive/weights.npy").astype(float)
    parts = np.split(numbers, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def layer(matrix, *inputs):
    return np.r_[*inputs, 1] @ matrix


def power_of_two(x):
    """Straight between the whole powers."""
    return 2 ** np.floor(x) * (1 + x % 1)


def log_two(x):
    """The inverse of that."""
    fraction, exponent = np.frexp(x)
    return exponent + 2 * fraction - 2


def squash(*parts):
    x = np.r_[*parts]
    return np.copysign(log_two(np.minimum(np.abs(x), 2**16) + 1) / 2, x)


def push(recent, newest):
    return np.r_[newest, recent[:-1]]


class Excursions:
    def __init__(self):
        self.all, self.is_open, self.ended, self.largest_real = deque(maxlen=8), False, 0, 0

    def note(self, number, gap, value, forecast, slope, is_far):
        if self.all:
            self.all[0].base += gap * self.all[0].slope
        if self.is_open:
            newest, self.ended = self.all[0], number
            offset = value - newest.base
            if 0.4 <= offset / newest.peak <= 12:
                newest.peak, newest.length = max(newest.peak, offset, key=abs), newest.length + 1
                self.is_open = newest.length < 8
                return True
            self.is_open = False
            if abs(offset) < 0.4 * abs(newest.peak):
                return True
        if is_far:
            if self.all and not self.all[0].glitch:
                self.largest_real = max(self.largest_real, abs(self.all[0].size))
            facts = {"size": value - forecast, "peak": value - forecast, "value": value, "start": number}
            self.all.appendleft(SimpleNamespace(**facts, length=1, glitch=True, base=forecast, slope=slope))
            self.is_open, self.ended = True, number
        return is_far

    def counts(self, number, noise):
        newest, *earlier = self.all
        found = np.zeros(16)
        for one in earlier:
            lone, short, lasting = one.length == 1, 1 < one.length < 8, one.length == 8
            same_way, near = one.size * newest.size > 0, 0.4 < abs(one.size / newest.size) < 2.5
            as_large = abs(abs(one.size) - abs(newest.size)) < 0.04 * abs(newest.size) + 4 * noise
            found += [
                *(
                    lone,
                    short,
                    lasting,
                    one.glitch,
                    short and abs(one.peak) > 1.3 * abs(one.size) + 2 * noise,
                ),
                *(not (lasting or same_way), short and one.length >= newest.length),
                256 / (256 + 8 * (number - one.start)),
                *(as_large and same_way and lone, as_large and same_way and short, as_large and lasting),
                *(near and same_way and one.glitch, near and not one.glitch, near and same_way and lasting),
                short and abs(one.peak - newest.peak) < 0.04 * abs(newest.peak) + 4 * noise,
                lone and one.value == newest.value,
            ]
        return 2 * found


class Precedents:
    def __init__(self):
        self.outcomes, self.innovation, self.likeness = np.zeros(8), 0, np.zeros(8)

    def note(self, innovation, usual, change):
        earlier = self.likeness
        if self.innovation:
            outcome = np.clip(1 + 2 * change / self.innovation, -1.5, 2)
            self.outcomes += earlier * np.minimum(0.03 * 2**AGES, 0.2) * (outcome - self.outcomes)
        place = 2 * log_two(np.clip(abs(innovation) / usual, 0.1, 16) / 1.4)
        self.innovation, self.likeness = innovation, np.maximum(1 - np.abs(AGES - place) / 1.5, 0)
        return self.likeness @ self.outcomes, earlier @ self.outcomes, *self.outcomes[[0, 2, 4, 7]]


class Habits:
    def __init__(self, value):
        self.variogram, self.drifts, self.persistence, self.centre = (
            np.zeros(8),
            np.zeros(4),
            np.zeros(4),
            value,
        )
        self.scatter = self.usual = self.quiet = self.bend = self.spread = self.glitches = self.side = 0.0

    def note(self, count, noise, distances, bend, innovation, level, believed):
        slow, step = 1 / min(count, 256), max(1 / count, 0.02)
        self.glitches += slow * ((not believed) - self.glitches)
        if distances[0]:
            quiet = self.quiet * (1 + step) if distances[0] > self.quiet else self.quiet / (1 + 5 * step)
            self.quiet = np.clip(quiet, noise / 256, 16 * noise) if self.quiet else distances[0]
        if not believed:
            self.side += (np.sign(innovation) - self.side) / 8
            return
        rates = (count - 1 > AGES) / np.clip(count - 1 - AGES, 1, 256)
        self.variogram += rates * (np.minimum(distances, 6 * (self.variogram + noise)) - self.variogram)
        surprise = np.clip(innovation / (self.scatter + noise / 2), -3, 3)
        self.persistence += (surprise * self.drifts * GAINS - self.persistence) / min(count + 12, 512)
        self.drifts += RATES * (surprise - self.drifts)
        self.scatter += (min(abs(innovation), 3 * (self.scatter + noise)) - self.scatter) / min(count, 12)
        self.usual += slow * (min(abs(innovation), 3 * (self.usual + noise)) - self.usual)
        self.bend += slow * (min(abs(bend), 3 * (self.bend + noise)) - self.bend)
        self.centre += slow * (level - self.centre)
        self.spread += slow * (abs(level - self.centre) - self.spread)


class Twin:
    """`steps` gathers each reading's model, as last revised.

    That is the transition, its shift and covariance, the noise (infinite for a glitch), and the reading.
    """

    def __init__(self, time, value):
        self.first, self.gates, self.output, *self.judges = load_layers()
        self.time, self.values, self.verdicts = time, np.full(8, value), np.ones(8)
        self.gaps, self.spans, self.memory = np.zeros(8), np.zeros(8), np.zeros(16)
        self.before = np.array([value, 0]), np.diag([UNKNOWN, 0])
        self.level, self.variance, self.slope, self.noise, self.sign = value, 0, 0, 0, 0
        self.count, self.usual_gap, self.quantum, self.lowest, self.highest = 0, 0, np.inf, np.inf, -np.inf
        self.readings, self.doubted, self.precedents, self.corrections = [], 0, Precedents(), np.zeros(2)
        self.habits, self.jumps, self.ways, self.steps = Habits(value), Excursions(), set(), {}

    def update(self, time, value):
        """The level and its variance."""
        gap, self.time, self.count, earlier = time - self.time, time, self.count + 1, self.values
        if gap:
            self.usual_gap += (min(gap, 6 * self.usual_gap or gap) - self.usual_gap) / min(
                self.count - 1, 256
            )
            self.quantum = min(self.quantum, abs(value - earlier[0]))
        self.values, self.gaps = push(earlier, value), push(self.gaps, gap)
        self.spans, changes = push(self.spans, gap / self.usual_gap if gap else 1), self.values - earlier
        largest = np.abs(changes).max()
        noise = min(largest / 2 if self.count == 2 else self.noise, largest)
        self.unit = max(noise, self.quantum / 256 if gap else 0, 1e-14 * abs(self.level))

        forecast, was_believed = self.level + gap * self.slope, self.verdicts[0] <= 0
        innovation = value - forecast
        self.sign, is_far = np.sign(innovation), abs(innovation) > 2.7 * (self.unit + self.habits.scatter)
        jumping = self.jumps.note(self.count, gap, value, forecast, self.slope, is_far)
        self.verdicts, slope = push(self.verdicts, -8), self.slope
        usual = self.habits.scatter + self.unit / 2 if self.count > 8 else np.inf
        self.sequels = self.precedents.note(innovation, usual, changes[0] - gap * slope)
        offsets, jumped = self.offsets(forecast, self.slope), self.jumps.ended > max(self.count - 8, 0)
        marks = np.zeros(8)
        if jumped or self.count <= 16:
            is_over = self.count > 16 and self.count - self.jumps.ended >= 2
            if not (is_over and self.jumps.all[0].length == 1 and np.abs(self.verdicts).min() > 0.5):
                self.judge(offsets, changes, jumped)
            marks = 3.0 * (self.verdicts > 0)
        inputs = self.inputs(offsets * (marks == 0), changes * (marks + np.r_[marks[1:], 0] == 0), marks)
        hidden = np.maximum(layer(self.first, inputs, self.memory), 0)
        rates, news = np.split(layer(self.gates, hidden), 2)
        self.memory += power_of_two(np.clip(rates, -24, 0)) * (news / (1 + np.abs(news)) - self.memory)
        factors = power_of_two(np.clip(layer(self.output, hidden), -24, 24))
        self.filter(factors)
        moved = np.square([self.level - forecast, self.slope - slope]) / max(self.spans[0], 1)
        self.corrections += (moved - self.corrections) / min(self.count, 32)

        believed = self.verdicts[0] <= 0
        self.doubted = 0 if believed else self.doubted + 1
        if believed and was_believed and not jumping:
            self.ways.add(np.sign(changes[0]))
        if self.verdicts[7] <= 0:
            self.lowest, self.highest = min(self.lowest, self.values[7]), max(self.highest, self.values[7])
        self.noise = self.unit * (np.clip(factors[24], 1 / 256, 256) if largest else 1)
        bend, closest, band = changes[0] - changes[1], self.habits.variogram.min(), factors[27]
        band = min(
            band * (1 + 6 / self.count),
            max((abs(value - self.level) + 3 * self.unit) ** 2 / self.variance, 1),
        )
        if closest < 0.75 * self.habits.variogram[0] and self.count >= 32:
            band = max(band, self.variance * np.pi / 4 * (closest / (factors[0] * self.unit**2)) ** 2)
        self.habits.note(
            self.count, self.noise, np.abs(value - earlier), bend, innovation, self.level, believed
        )
        self.readings.append(value)
        widest = 3 * np.ptp(self.readings)
        return np.clip(self.level, *self.believed_range(0)), min(self.variance * band, widest**2)

    def believed_range(self, youngest):
        believed = self.values[youngest:][self.verdicts[youngest:] <= 0]
        return believed.min(initial=self.lowest), believed.max(initial=self.highest)

    def offsets(self, level, slope):
        return self.values - level + slope * (np.cumsum(self.gaps) - self.gaps)

    def inputs(self, offsets, changes, marks):
        habits, unit, sign, count, spans = self.habits, self.unit, self.sign, self.count, self.spans
        quiet, nearest = 0.3 * unit / (habits.quiet + 1e-3 * unit), habits.variogram[0]
        return squash(
            *(offsets * sign / unit, changes[:7] * sign / unit, 2 * (quiet - 1)),
            *(2 * sign * habits.drifts * GAINS, 16 * habits.persistence),
            *(4 * np.array(self.sequels), [6, 48 * self.usual_gap] * np.sqrt(self.corrections) / unit),
            *(nearest / unit, 8 * (habits.variogram[1:] - nearest) / (nearest + 0.1 * unit), marks),
            *(2 * (spans[0] - 1) if count > 1 else -2, spans[1] - 1, (spans.sum() - 8) / 4, 32 / count),
            *(min(count, 4096) / 256, 64 * min(self.variance / unit**2, 1e3)),
            *(32 * self.slope * self.usual_gap * sign / unit, 64 * habits.glitches),
            *(
                4 * (habits.scatter / unit - 0.9),
                4 * (habits.usual / unit - 0.9),
                2 * (habits.bend / unit - 2),
            ),
            *(
                habits.spread / unit,
                2 * sign * (self.level - habits.centre) / (habits.spread + unit),
                0,
                0,
                0,
            ),
        )

    def jump_inputs(self):
        jump, unit, way = self.jumps.all[0], self.unit, np.sign(self.jumps.all[0].size)
        lowest, highest = min(self.lowest, self.level), max(self.highest, self.level)
        return squash(
            self.jumps.counts(self.count, unit),
            *(jump.length if self.jumps.is_open else -jump.length, self.count - jump.start + 1),
            *(abs(jump.size) / (self.jumps.largest_real + unit), abs(jump.size) / (self.habits.usual + unit)),
            *(self.sign * way, abs(jump.peak / jump.size) - 1),
            4 * max(jump.value - highest, lowest - jump.value, 0) / (highest - lowest + unit),
            *(way * sum(self.ways), 8 * self.offsets(jump.base, jump.slope) / jump.peak),
        )

    def judge(self, offsets, changes, jumped):
        odds = np.clip(self.verdicts + 8, 0, 16) * (self.count > AGES)
        seen = self.inputs(offsets, changes, np.r_[2 * self.sign * self.habits.side, odds[1:]])
        hidden = np.maximum(layer(self.judges[0], seen, self.jump_inputs() if jumped else np.zeros(32)), 0)
        verdicts = layer(self.judges[2], np.maximum(layer(self.judges[1], hidden), 0))[:8]
        begins = jumped and self.jumps.all[0].start == self.count
        if self.count <= 16:
            verdicts -= 1
        elif abs((jump := self.jumps.all[0]).size) > 2.5 * self.jumps.largest_real:
            verdicts[0] += begins and abs(changes[0]) > 6 * self.habits.variogram[0]
            swells = self.jumps.is_open and jump.peak / jump.size > 1.3
            verdicts -= swells * (self.count - jump.start >= AGES)
        lone = [jump.glitch and jump.length == 1 for jump in self.jumps.all][self.jumps.is_open :]
        common = self.habits.glitches > (0.12 if self.doubted >= 2 else 0.04)
        thick = common and sum(not jump.glitch for jump in self.jumps.all) <= 1
        if thick and sum(lone) >= 2 and self.verdicts[1:].min() <= 0:
            suspect = (np.abs(offsets) > 5.4 * (self.unit + self.habits.scatter)) & (
                np.r_[1, self.verdicts[1:]] > 0
            )
            verdicts = np.where(suspect, np.maximum(verdicts, 1), verdicts)
        if self.quantum < 0.05 * abs(self.values[0]):
            verdicts = np.where(np.abs(offsets) < 1.25 * self.quantum, np.minimum(verdicts, -1), verdicts)
        known = self.believed_range(1)
        if begins and self.count > 5 and np.ptp([*known, self.values[0]]) > 4 * np.ptp(known):
            verdicts[0] = max(verdicts[0], 1)
        if (changes >= 0).all() or (changes <= 0).all():
            verdicts = np.where((self.verdicts <= 0) & (AGES > 0), np.minimum(verdicts, -1), verdicts)
        verdicts[self.count :] = 1
        if self.before[1][0, 0] >= UNKNOWN and verdicts.min() > 0:
            verdicts[0] = -1
        self.verdicts = verdicts
        for jump in self.jumps.all:
            if self.count - jump.start < 8:
                jump.glitch = verdicts[self.count - jump.start] > 0

    def filter(self, factors):
        noises, diffusions, drifts = factors[:24].reshape(3, 8) * self.unit**2
        _, damping, kink, _, _, spring, pull, jump = factors[24:]
        (mean, covariance), rate = self.before, 1 / self.usual_gap if self.usual_gap else 0
        known, centre = covariance[0, 0] < UNKNOWN, np.array([self.habits.centre, 0])
        for age in AGES[::-1]:
            span, value = self.spans[age], self.values[age]
            bent, pulled = spring * span * known, pull * span * known
            slowed = 1 / (1 + (damping / 2 + bent / 4) * span)
            carried, drawn = self.gaps[age] * slowed, (bent * span * slowed**2 + pulled / (1 + pulled)) / 2
            transition = np.array([[1 - drawn, carried], [-bent * rate * slowed**2, slowed**2]])
            added = (
                np.array([[carried**2 / 3, carried / 2], [carried / 2, 1]])
                * drifts[age]
                * rate**2
                * span
                * slowed
            )
            added[0, 0] += diffusions[age] * span
            mean, covariance = centre + transition @ (mean - centre), transition @ covariance @ transition.T
            noise = noises[age] if self.verdicts[age] <= 0 else np.inf
            excess = max((value - mean[0]) ** 2 - 9 * (covariance[0, 0] + added[0, 0] + noise), 0)
            sudden = np.outer([carried, 1], [carried, 1]) * kink * (rate / max(span, 1)) ** 2 + np.diag(
                [jump, 0]
            )
            added += excess * sudden
            covariance = covariance + added
            if noise < np.inf:
                gain = covariance[0] / (covariance[0, 0] + noise)
                mean, slope_variance = (
                    mean + gain * (value - mean[0]),
                    covariance[1, 1] - gain[1] * covariance[0, 1],
                )
                covariance = np.array([gain * noise, [gain[1] * noise, slope_variance]])
            self.steps[self.count - 1 - age] = transition, centre - transition @ centre, added, noise, value
            self.before = (mean, covariance) if age == 7 else self.before
        self.level, self.variance, slowed = mean[0], covariance[0, 0], 1 / (1 + damping / 2 + spring / 4)
        drawn = (spring * slowed**2 + pull / (1 + pull)) / 2
        self.slope = mean[1] * slowed - drawn * (mean[0] - centre[0]) * rate
