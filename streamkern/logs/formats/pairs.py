"""Lines of `label:value` or `label=value` pairs, as microcontrollers print them."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from streamkern.logs.cells.text import Kind, kind_of, match_number
from streamkern.logs.formats.layout import is_comment
from streamkern.logs.formats.lines import LineBlock
from streamkern.logs.formats.prefixes import without_prefix
from streamkern.logs.formats.records import columns_of
from streamkern.logs.formats.table import Chunk, Unread, excerpt

_BETWEEN = re.compile(r"(?!(?<=\d),\d)[,;|\t]|\s{2,}")
_PAIR = re.compile(r"\s*>?([^\W\d][^:=]{0,60})[:=](\S+)")
# The "tank" of "tank: level=3", "tank - level=3" and "[tank] level=3".
_TAG = re.compile(r"\[?([^\W\d][\w -]{0,60}?)(?:\]:?|:| -) +(?=[^\W\d]\w*\s?[:=])")
_LONGEST_LINE = 20_000


def pairs_in(line: str) -> dict[str, str] | None:
    """The labelled values of a line that is nothing else, but for units and a leading time."""
    if len(line) > _LONGEST_LINE or is_comment(line):
        return None
    pairs, line = without_prefix(line)
    numbers, prefix = 0, ""
    if tag := _TAG.match(line):
        prefix, line = tag[1] + ".", line[tag.end() :]
    for part in filter(str.strip, _BETWEEN.split(re.sub(r"\s?([:=])\s*", r"\1", line))):
        found = list(_PAIR.finditer(part))
        if not found or found[0].start():
            return None
        for index, (label, value) in enumerate(pair.groups() for pair in found):
            if value.startswith("0x") or re.search(r"\d[ T]\d\d?$", label):
                return None  # a boot loader's talk, or the colon of a time
            numbers += bool(match_number(value)) or value.lower() == "nan"
            name = label.split()[-1] if index else label.strip()  # a unit may lead a label
            pairs[prefix + name] = value.strip('"')
    return pairs if numbers else None


def labels_of(lines: Sequence[str]) -> list[tuple[str, ...]]:
    """The labels of each line of pairs; none if those are only details above or below a table."""
    found = [tuple(pairs_in(line) or ()) for line in lines]
    data = [labels for line, labels in zip(lines, found, strict=True) if labels or _is_bare(line)]
    labelled = list(filter(None, data))
    return labelled if len(labelled) > 15 or (any(data[-1:]) and 2 * len(labelled) >= len(data)) else []


def _is_bare(line: str) -> bool:
    kinds = [kind_of(cell) for cell in re.split(r"\s*[,;|\t]\s*|\s+", line.strip()[:300])]
    return Kind.TIME in kinds or 3 * kinds.count(Kind.NUMBER) >= len(kinds)


def first_whole(lines: Sequence[str]) -> int:
    """The index of the first line of readings: past a banner and a torn line, whose labels never recur."""
    labels = [tuple(pairs_in(line) or ()) for line in lines[:200]]
    recurring = (index for index, found in enumerate(labels) if found and found in labels[index + 1 :])
    present = [index for index, found in enumerate(labels) if found]
    torn = (
        len(present) > 1 and not present[0] and any(one.endswith(labels[0][0]) for one in labels[present[1]])
    )
    return next(recurring, present[torn] if present else 0)


def pair_chunks(blocks: Iterable[LineBlock]) -> Iterator[Chunk]:
    for block in blocks:
        records, numbers, unread = [], [], []
        for number, line in enumerate(block.head(block.count), block.line):
            if pairs := pairs_in(line):
                records.append(pairs)
                numbers.append(number)
            elif line.strip() and not is_comment(line):
                unread.append(Unread(number, f"no label:value pairs in {excerpt(line)}"))
        yield Chunk(columns_of(records), np.array(numbers, np.int64), unread)
