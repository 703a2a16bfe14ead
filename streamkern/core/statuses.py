"""The statuses as the constants that compiled code needs."""

from streamkern.declarations.estimates import CODES, Status

OK = CODES[Status.OK]
OUTLIER = CODES[Status.OUTLIER]
STEP = CODES[Status.STEP]
MISSING = CODES[Status.MISSING]
STALE = CODES[Status.STALE]
LATE = CODES[Status.LATE]
RESET = CODES[Status.RESET]
