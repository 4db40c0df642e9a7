"""Label files as people save them."""

import json

import pytest

from armops.cli.labels import Labels

NAMES = ["tench, Tinca tinca", "café", "3 toed sloth"]
IMAGENET = [f"class {number}" for number in range(1000)]


@pytest.fixture
def read(tmp_path):
    def labels(content, classes):
        path = tmp_path / "labels.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Labels(path).for_classes(classes)

    return labels


def numbered(pattern, names=NAMES, start=0):
    return "\n".join(pattern.format(*pair) for pair in enumerate(names, start))


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(NAMES),
        "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n",
        "\r".join(NAMES),
        "\n" + "  \n\n".join(NAMES),
        "\n".join(f'"{name}"' for name in NAMES),
        *map(numbered, ["{} {}", "{}  {}", "{}:{}", "{}\t{}", '{},"{}"', "{:04} {}", "{} - {}"]),
        numbered("{}. {}", start=1),
        "\n".join(reversed(numbered("{}: {}").split("\n"))),
        numbered('"{}","{}",'),
        "\n".join(NAMES).replace(" ", "\xa0"),
        "index,mid,display_name\n" + numbered('{},/m/09x0r,"{}"') + "\n,,\n",
        json.dumps(NAMES, indent=1),
        json.dumps({number: ["n0144", name] for number, name in enumerate(NAMES)}),
        json.dumps({name: number for number, name in enumerate(NAMES)}, sort_keys=True),
        repr(dict(enumerate(NAMES))),
    ],
)
def test_spellings(read, text):
    assert read(text, 3) == NAMES


@pytest.mark.parametrize(
    "names", [["0", "1", "2"], ["30 km/h", "50 km/h"], ["[blank]", "a"], ["a", "", ","]]
)
def test_names_that_look_like_something_else(read, names):
    assert read("\n".join(names), len(names)) == names


def test_numbers_may_leave_gaps(read):
    assert read("0 person\n1 bicycle\n3 bus", 4) == ["person", "bicycle", "", "bus"]
    assert read("1 cat\n2 dog", 3) == ["", "cat", "dog"]


@pytest.mark.parametrize("spell", ["\n".join, lambda names: numbered("{}:{}", names)])
def test_imagenet_with_and_without_background(read, spell):
    with_background = ["background", *IMAGENET]
    for names in (IMAGENET, with_background):
        assert read(spell(names), 1000) == IMAGENET
        assert read(spell(names), 1001) == with_background


def test_a_count_that_is_one_off_is_not_guessed_at(read):
    assert read("a\nb\nc", 4) is None
    assert read("a\nb\nc", 2) is None
    assert read("\n".join([*IMAGENET, "total"]), 1000) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n\n", "holds no labels"),
        (b'["cat",\n"dog"', "not a well-formed list"),
        ("café".encode("utf-16"), "not UTF-8"),
        ("cat".encode("utf-16-le"), "not UTF-8"),
        ("café".encode("cp1252"), "not UTF-8"),
    ],
)
def test_unreadable_files(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, 1)
