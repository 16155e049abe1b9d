from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kayobe_kerbside.attach import listing
from kayobe_kerbside.problems import Refused

PATH = Path(".kayobe-environment")
ADDED = "dependencies:  # added by kayobe-kerbside attach\n  - kerbside"

LAYOUTS = [
    ("dependencies:\n  - a  # why\n# end\n", "dependencies:\n  - a  # why\n  - kerbside\n# end\n"),
    ("dependencies:\n- 'a'\nx: 1\n", "dependencies:\n- 'a'\n- kerbside\nx: 1\n"),
    ("dependencies:\n    -   a", "dependencies:\n    -   a\n    -   kerbside"),
    ("dependencies: [b, a] # why\n", "dependencies: [b, a, kerbside] # why\n"),
    ("dependencies: [\n  a,  # why\n]\n", "dependencies: [\n  a, kerbside,  # why\n]\n"),
    ("dependencies: []\n", "dependencies: [kerbside]\n"),
    ('{"dependencies": ["a"]}\n', '{"dependencies": ["a", kerbside]}\n'),
    ("dependencies: [a]\ndependencies: [b]\n", "dependencies: [a]\ndependencies: [b, kerbside]\n"),
    ("# Zürich\nx: 1\n...\n", f"# Zürich\nx: 1\n{ADDED}\n...\n"),
    ("---\nx: 1", f"---\nx: 1\n{ADDED}"),
    ("---\n# dependencies: [a]\n", f"---\n# dependencies: [a]\n{ADDED}\n"),
]


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "after"), LAYOUTS)
def test_only_the_name_is_added_and_removing_it_restores_every_byte(before, after, newline, bom):
    before, after = (bom + text.replace("\n", newline) for text in (before, after))
    assert listing.add(before, "kerbside", PATH) == after
    assert listing.remove(after, "kerbside", PATH) == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("dependencies: a  # one\n", "dependencies: [a, kerbside]  # one\n"),
        ("dependencies:\n# - a\n", "dependencies: [kerbside]\n# - a\n"),
        ("dependencies: ~\n", "dependencies: [kerbside]\n"),
        ("{}\n", "{dependencies: [kerbside]}\n"),
        ("", f"{ADDED}\n"),
    ],
)
def test_what_is_not_yet_a_list_becomes_one(before, after):
    assert listing.add(before, "kerbside", PATH) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("dependencies:  # why\n  - kerbside\n", "dependencies: []  # why\n"),
        ("dependencies:\n- kerbside\n- a\n- 'kerbside'\n", "dependencies:\n- a\n"),
        ("dependencies: [kerbside, a]\n", "dependencies: [a]\n"),
        ("dependencies: [a,  # why\n kerbside]\n", "dependencies: [a,  # why\n ]\n"),
        ("dependencies: kerbside\n", "dependencies: []\n"),
    ],
)
def test_a_name_listed_by_hand_is_removed(before, after):
    assert listing.remove(before, "kerbside", PATH) == after


def test_mixed_line_endings_survive():
    text = "dependencies:\r\n- a\n# end\r\n"
    assert listing.remove(listing.add(text, "kerbside", PATH), "kerbside", PATH) == text


def test_a_file_that_add_made_goes_away():
    assert listing.remove(listing.add(None, "kerbside", PATH), "kerbside", PATH) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x: 1\ndependencies: a: b\n", ":2: is not valid YAML"),
        ("- a\n", "doesn't hold a list"),
        ("dependencies: [2025.1]\n", "quotes round a name that is a number"),
        ("x: &x [a]\ndependencies: *x\n", r"set 'dependencies: \[a, kerbside\]' by hand"),
    ],
)
def test_what_cannot_be_edited_is_refused(text, message):
    with pytest.raises(Refused, match=message):
        listing.add(text, "kerbside", PATH)


@given(
    st.lists(st.text("ab-1 #:,é", min_size=1, max_size=6), max_size=4),
    st.sampled_from([True, False, None]),
    st.integers(2, 6),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_list_gains_the_name_and_loses_it_again(names, flow, indent, newline):
    document = {"a": 1, "dependencies": names, "z": [2]}
    text = yaml.safe_dump(document, default_flow_style=flow, indent=indent, line_break=newline)
    added = listing.add(text, "kerbside", PATH)
    assert yaml.safe_load(added) == {**document, "dependencies": [*names, "kerbside"]}
    assert listing.remove(added, "kerbside", PATH) == text
