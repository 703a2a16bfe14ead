"""The settings file, and the options beside it."""

import pytest

from streamkern.cli.smoothing import SmoothingOptions

FILE = """\
[streams."*"]
missing = [-9999]

[streams."tank/*/level"]
bounds = [
    0,
    100,
]
unit = "%"

[streams."tank/old/*"]
bounds = [0, inf]
method = "nw"

[streams."*/level"]
bandwidth = "5min"
"""


@pytest.fixture
def rules(tmp_path):
    def read(text, *options):
        (path := tmp_path / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        smoothing = SmoothingOptions(file=path)
        for option in options:
            smoothing.add(*option.split(" ", 1))
        return smoothing.rules()

    return read


def test_later_tables_win_and_a_star_crosses_slashes(rules):
    config = rules(FILE)
    new, old = config.settings("tank/a/b/level"), config.settings("tank/old/level")
    assert (new["missing"], new["bounds"], new["bandwidth"]) == ((-9999,), (0, 100), None)
    assert (old["bounds"], old["method"], old["bandwidth"]) == ((0, None), "nw", "5min")
    assert (config.unit("tank/old/level"), config.unit("other")) == ("%", None)


def test_the_command_line_wins_and_takes_patterns(rules):
    config = rules(
        FILE, "wrap */dir=360", "bounds 1:2", "wrap Temp [C]=5", "robust */dir=false", "wrap x/*=none"
    )
    assert config.settings("tank/a/level")["bounds"] == [1, 2]
    assert [config.settings(name)["wrap"] for name in ("a/b/dir", "Temp [C]", "dir")] == [360, 5, None]
    assert [config.settings(name)["robust"] for name in ("a/dir", "dir")] == [False, True]
    assert config.settings("x/dir")["wrap"] is None
    assert config.unmatched(["tank/a/level", "x/dir"]) == ["tank/old/*", "Temp [C]"]


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbf" + FILE.encode(), FILE.replace("\n", "\r\n").encode()])
def test_a_file_from_windows_reads_the_same(rules, saved):
    assert rules(saved).given("tank/old/level") == rules(FILE).given("tank/old/level")


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("missing", "mising", r"line 2: 'mising' is not a setting; did you mean missing\?"),
        ("    100,", "    -1,", "line 5: bounds must have the low end below"),
        ('"%"', "5", "line 9: unit must be one line of text"),
        ('"%"', "%", "at line 9"),
        ('"nw"', '"loess"', "line 13: method must be"),
        ('"nw"', '"auto"', "line 16: bandwidth goes with the method nw or gp"),
        ('"5min"', '"5 moons"', "line 16: bandwidth must be"),
        ('streams."tank/old/*"', "streams.tank.old", "line 11: settings go under a heading"),
        ('streams."tank/old/*"', 'stream."a"', "line 11: 'stream' is out of place"),
        ('streams."tank/old/*"', "streams.tank/old", "at line 11"),
        ('streams."*/level"', 'streams."*"', "at line 15"),
        ('[streams."*"]\n', "", "line 1: 'missing' is out of place"),
    ],
)
def test_a_mistake_is_refused_with_its_line(rules, right, wrong, words):
    with pytest.raises(ValueError, match=words):
        rules(FILE.replace(right, wrong))


def test_another_encoding_is_named(rules):
    with pytest.raises(ValueError, match="line 9: this is not UTF-8"):
        rules(FILE.replace("%", "°C").encode("cp1252"))
