"""What can be said about a sensor."""

# A kind's place here is its code in compiled state, which is written from the settings.
KINDS = {
    "auto": "As the readings show",
    "level": "A level, such as a temperature",
    "counter": "A counter, such as an energy meter",
    "amount": "An amount, such as each hour's rain",
    "held": "Held, such as a setpoint",
}
MOST_PERIODS = 3
MOST_CODES = 16  # values that stand for a missing reading
HEALTHS = ("ok", "stuck", "faulty")
