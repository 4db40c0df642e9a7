"""Label files: plain or numbered lines, a CSV table, or a JSON or Python list or dictionary."""

import ast
import csv
import re
from pathlib import Path

MAX_LABEL_BYTES = 1 << 24
IMAGENET_CLASSES = 1000  # models from TensorFlow put a background class before them

_NUMBERED = re.compile(r'"?(\d{1,7})"?(?: ?[:,;=] ?|[.)] | - | )(.*)')
_BACKGROUND = re.compile(r"_*(background|dummy|\?\?\?)_*", re.IGNORECASE)


class Labels:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = _read_text(path)
        try:
            lines = _from_literal(text) or _from_table(text) or text.rstrip().split("\n")
        except (csv.Error, MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            raise ValueError(f"{path} is not a well-formed list, dictionary or table") from None
        self._lines = [" ".join(line.split()) for line in lines]
        self._entries = [line for line in self._lines if line]
        self._numbered = _by_number(self._entries)
        if not self._entries:
            raise ValueError(f"{path} holds no labels")

    def __len__(self) -> int:
        return len(self._entries)

    def for_classes(self, classes: int) -> list[str] | None:
        """A name for each of a model's classes, or None if the file is not for so many."""
        readings = [self._entries, self._lines]  # a blank line may be a class without a name
        if self._numbered:
            first, last = min(self._numbered), max(self._numbered)
            if last <= classes:
                starts = range(first, -1, -1)
                readings = [[self._numbered.get(n, "") for n in range(s, last + 1)] for s in starts]
        for names in readings:
            has_background = bool(_BACKGROUND.fullmatch(_unquoted(names[0])))
            if has_background and len(names) == classes + 1:
                names = names[1:]
            elif not has_background and len(names) == classes - 1 == IMAGENET_CLASSES:
                names = ["background", *names]
            if len(names) == classes:
                return list(map(_unquoted, names))
        return None


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_LABEL_BYTES + 1)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text; save the labels as UTF-8")
    if len(text) > MAX_LABEL_BYTES:
        raise ValueError(
            f"{path} is too long for a label file: the limit is {MAX_LABEL_BYTES} bytes"
        )
    return text


def _from_literal(text: str) -> list[str] | None:
    """A list or dictionary as lines. Of a class's several names, the last is the readable one."""
    if not re.match(r"""\s*[\[{]\s*["'\d]""", text):  # a first label may be "[blank]" or "{"
        return None
    found = ast.literal_eval(text.strip())

    def name(value: object) -> str:
        return str(value[-1] if isinstance(value, list) and value else value)

    if not isinstance(found, dict):
        return list(map(name, found))
    if all(isinstance(value, int) for value in found.values()):
        found = {number: key for key, number in found.items()}
    return [f"{number}: {name(value)}" for number, value in found.items()]


def _from_table(text: str) -> list[str] | None:
    """CSV under a heading that begins with an index column. The name is in the last column."""
    heading = re.match(r'\s*"?(?:index|id|class_id|number)"?([,;\t]).*\n', text, re.IGNORECASE)
    if not heading:
        return None
    rows = csv.reader(text[heading.end() :].splitlines(), delimiter=heading[1])
    cells = (list(filter(None, row)) for row in rows)
    return [f"{row[0]}: {row[-1]}" for row in cells if row]


def _by_number(lines: list[str]) -> dict[int, str]:
    """Empty unless each line has a number of its own from 0 or 1: "30 km/h" is just a name."""
    matches = filter(None, map(_NUMBERED.fullmatch, lines))
    names = {int(match[1]): match[2] for match in matches}
    return names if len(names) == len(lines) and min(names, default=2) <= 1 else {}


def _unquoted(name: str) -> str:
    """A name without what a spreadsheet puts around a cell."""
    name = name.rstrip(",;") or name  # the empty cells after it
    quoted = re.fullmatch(r'"(.*)"', name)
    return quoted[1].replace('""', '"') if quoted else name
