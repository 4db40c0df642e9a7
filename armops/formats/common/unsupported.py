"""One error for everything in a model that cannot be run, so that the user learns it at once."""

from collections import Counter

from armops.errors import ModelError

MAX_QUOTED_CHARACTERS = 200


def printable(text: object) -> str:
    """Text from a file, made short and safe for a terminal."""
    whole = str(text)
    kept = whole[:MAX_QUOTED_CHARACTERS]
    escaped = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in kept)
    return escaped + "..." * (kept != whole)


class Unsupported:
    """Collects findings while a reader walks a file."""

    def __init__(self) -> None:
        self._findings: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._findings)

    def add(self, finding: str) -> None:
        """`finding` is a phrase such as "operator Loop" or "Resize with mode='area'"."""
        self._findings[printable(finding)] += 1

    def raise_if_any(self) -> None:
        if self._findings:
            listed = "; ".join(
                finding if count == 1 else f"{finding} ({count} times)"
                for finding, count in self._findings.items()
            )
            raise ModelError(f"the model uses what armops does not support: {listed}")
