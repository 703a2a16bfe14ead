"""The step to version 3, in which the default model is one filter and no longer a bank of them.

The checkpoint is given the bank's level, slope, noise, pace and range. The journal's 32 to 63 later readings
then pass through the filter, as at every load.
"""

from typing import Any

import numpy as np

from streamkern.stored.layouts import Named

_LANES, _JOURNAL = 8, 64
_POSTERIOR = ("level", "slope", "level_variance", "covariance", "slope_variance")
_PACKS = (
    "recent.times",
    "recent.values",
    "recent.verdicts",
    "recent.imposed",
    "unrounded",
)


def to_version_3(kind: str, parts: dict[str, Any]) -> None:
    if kind != "Smoother":
        return
    old = parts["rules.block"]
    kept = ("checkpoint.pace.", "checkpoint.repeats.")
    rules = {
        path: values.copy()
        for path, values in old.items()
        if path.startswith(kept) or not path.startswith(("checkpoint.", "trail.", "leap."))
    }
    bank = {
        path.removeprefix("checkpoint."): values[0]
        for path, values in old.items()
        if path.startswith("checkpoint.")
    }
    if bank["readings"]:
        for path, value in _tracker(bank).items():
            rules[f"checkpoint.{path}"] = np.full((1, _LANES) if path in _PACKS else 1, value)
        rules["trail.first"] = bank["readings"]
    if old["leap.held"]:  # it was kept out of the journal
        place = rules["journaled"] % _JOURNAL
        rules["journal.time"][place], rules["journal.value"][place] = old["leap.time"], old["leap.value"]
        rules |= {
            "journaled": rules["journaled"] + 1,
            "leapt": old["leap.held"],
            "leap_serial": old["leap.serial"],
        }
    if "model.block" in parts and parts["model.block"].get("window.count"):
        rules |= _untaught(rules, parts["model.block"])
    parts["rules.block"] = rules


def _tracker(bank: dict[str, Any]) -> dict[str, Any]:
    """Its recent readings are marked as glitches with no time between them, so they change nothing.

    Its habits start afresh, as the network expects them to while its memory is empty.
    """
    level, noise = bank["belief.level"], bank["deviation"]
    lowest, highest = bank["lowest"], bank["highest"]
    noisy = 256 * int(bank["noise.variance"] > 0)
    return {
        **{
            f"{place}.{name}": bank[f"belief.{name}"]
            for place in ("posterior", "recent.before")
            for name in _POSTERIOR
        },
        **dict.fromkeys(("recent.values", "unrounded", "shown_before", "habits.centre"), level),
        **dict.fromkeys(("recent.verdicts", "recent.imposed", "band", "sign"), 1.0),
        **dict.fromkeys(("traits.lowest", "traits.low", "traits.earlier_low"), lowest),
        **dict.fromkeys(("traits.highest", "traits.high", "traits.earlier_high"), highest),
        **{"traits.floor": -np.inf, "traits.ceiling": np.inf, "traits.rose": noisy, "traits.fell": noisy},
        **{"count": bank["readings"], "unit": noise, "noise": noise, "shown": np.nan},
        **{"recent.times": bank["belief.time"], "slope": bank["belief.slope"]},
    }


def _untaught(rules: Named, model: Named) -> dict[str, Any]:
    """The readings that were held back from a windowed model: those newer than all that it has."""
    newest = model["window.t"][(model["window.first"] + model["window.count"] - 1) % model["window.capacity"]]
    places = (rules["journaled"] - 1 - np.arange(_LANES)) % _JOURNAL
    times, values = rules["journal.time"][places], rules["journal.value"][places]
    if wrap := rules["options.wrap"]:
        values = values - wrap * np.round(
            (values - np.median(model["window.y"][model["window.t"] == newest])) / wrap
        )
    count = np.cumprod(times[: min(rules["journaled"], _LANES - 1)] > newest).sum()
    return {"untaught.times": times, "untaught.values": values, "untaught.count": count}
