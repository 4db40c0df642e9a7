"""The figures of `models.py` as Markdown tables and as an SVG chart."""

import html
import math
import re
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from model_cases import CONVERTERS, TOLERANCES
from model_measuring import Figure
from model_runtimes import RUNTIMES


class Row(NamedTuple):
    model: str
    arithmetic: str
    multiply_adds: int
    floor_ms: float | None  # the multiply-adds at the core's peak rate
    peer: str  # the runtime that opens the same file
    figures: dict[str, Figure]

    @property
    def label(self) -> str:
        name = re.sub(r"[^\w. +-]", "?", self.model)
        if self.arithmetic != "float16":
            return name
        in_use = self.figures.get("armops", {}).get("precision", "float16")
        return f"{name}, float16" + (f" (armops in {in_use})" if in_use != "float16" else "")

    def value(self, runtime: str, key: str = "ms") -> float | None:
        return self.figures.get(runtime, {}).get(key)

    def ratio(self, peers: Sequence[str]) -> float | None:
        """The fastest of the peers' times over ours."""
        ours, theirs = self.value("armops"), [ms for ms in map(self.value, peers) if ms]
        return min(theirs) / ours if ours and theirs else None

    @property
    def share_of_peak(self) -> float | None:
        ours = self.value("armops")
        return self.floor_ms / ours if ours and self.floor_ms else None


class Contest(NamedTuple):
    title: str
    ratios: list[tuple[Row, float]]
    peers: Callable[[Row], Sequence[str]]

    @property
    def verdict(self) -> str:
        row, worst = min(self.ratios, key=lambda pair: pair[1])
        mean = geometric_mean(ratio for _, ratio in self.ratios)
        return f"Geometric mean {mean:.2f}x; lowest {worst:.2f}x ({row.label})."


class Report(NamedTuple):
    board: str | None
    threads: int
    startup: bool
    versions: dict[str, str]
    rows: list[Row]

    @property
    def title(self) -> str:
        what = "Import, load and first result" if self.startup else "One inference"
        if self.board:
            return f"{what}, modelled on one core of {self.board}"
        return f"{what}, by the clock on {self.threads} thread{'s' * (self.threads > 1)}"

    def contests(self) -> list[Contest]:
        rivals: dict[str, Callable[[Row], Sequence[str]]] = {
            "Against the runtime that opens the same file": lambda row: [row.peer],
            "Against the faster of ncnn and MNN, on converted files": lambda row: list(CONVERTERS),
        }
        contests = [
            Contest(title, [(row, x) for row in self.rows if (x := row.ratio(peers(row)))], peers)
            for title, peers in rivals.items()
        ]
        return [contest for contest in contests if contest.ratios]

    def faults(self) -> list[str]:
        return [
            f"Not timed: {row.label} in {RUNTIMES[runtime].title}: {figure['fault']}"
            for row in self.rows
            for runtime, figure in row.figures.items()
            if "fault" in figure
        ]


def number(value: float | None) -> str:
    """At least three significant figures, and no exponent."""
    if not value:
        return "" if value is None else "0"
    return f"{value:.{min(max(2 - math.floor(math.log10(value)), 0), 4)}f}"


def cells(row: Row, peers: Sequence[str], ratio: float) -> dict[str, str]:
    def theirs(key: str) -> str:
        return " / ".join(filter(None, (number(row.value(peer, key)) for peer in peers)))

    whose = " / ".join(RUNTIMES[peer].title for peer in peers if row.value(peer))
    return {
        "Model": row.label,
        "Peer": whose,
        "armops ms": number(row.value("armops")),
        "Peer ms": theirs("ms"),
        "Ratio": f"{ratio:.2f}x",
        "Share of peak": f"{row.share_of_peak:.0%}" if row.share_of_peak else "",
        "armops DRAM MB": number(row.value("armops", "dram_mb")),
        "Peer DRAM MB": theirs("dram_mb"),
        "armops resident MB": number(row.value("armops", "resident_mb")),
        "Peer resident MB": theirs("resident_mb"),
    }


def table(contest: Contest) -> str:
    rows = [cells(row, contest.peers(row), ratio) for row, ratio in contest.ratios]
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    rule = ["---" if title in ("Model", "Peer") else "--:" for title in titles]
    lines = [titles, rule, *([row[title] for title in titles] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables(report: Report) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    parts = [f"{report.title}, with {versions}."]
    for contest in report.contests():
        parts += [f"{contest.title}:", table(contest), contest.verdict]
    parts += [
        f"{RUNTIMES[runtime].title} is {error:.0%} from the expected outputs of {row.label}."
        for row in report.rows
        for runtime in row.figures
        if (error := row.value(runtime, "error") or 0) > TOLERANCES["8-bit"]
    ]
    if kept := sum(bool(row.value("armops", "kept")) for row in report.rows):
        parts.append(f"{kept} of armops' {len(report.rows)} figures come from earlier runs.")
    return "\n\n".join(parts)


LABEL_WIDTH, PLOT_WIDTH, MARGIN, LINE_HEIGHT = 380, 360, 50, 20
WIN, LOSS, INK = "#2a7ab0", "#d1603d", "#24292f"


def chart(report: Report) -> str:
    """A bar for each ratio, from 0, with a line where armops and its peer are level."""
    contests = report.contests()
    longest = max([1, *(ratio for contest in contests for _, ratio in contest.ratios)])
    unit = PLOT_WIDTH / longest
    marks: list[str] = []

    def text(x: float, y: float, words: str, style: str = "") -> None:
        marks.append(f'<text x="{x:.0f}" y="{y}" {style}>{html.escape(words)}</text>')

    def bar(x: float, y: float, width: float, height: float, colour: str) -> None:
        size = f'width="{width:.1f}" height="{height}"'
        marks.append(f'<rect x="{x:.1f}" y="{y}" {size} fill="{colour}"/>')

    y = LINE_HEIGHT + 4
    text(10, y, f"{report.title}: the peer's time over armops'", 'font-size="15"')
    for contest in contests:
        y = top = y + 2 * LINE_HEIGHT
        text(10, y, contest.title, 'font-weight="bold"')
        for row, ratio in sorted(contest.ratios, key=lambda pair: -pair[1]):
            y += LINE_HEIGHT
            text(LABEL_WIDTH - 8, y, row.label, 'text-anchor="end"')
            bar(LABEL_WIDTH, y - 11, unit * ratio, 14, WIN if ratio >= 1 else LOSS)
            text(LABEL_WIDTH + unit * max(ratio, 1) + 5, y, f"{ratio:.2f}x")
        bar(LABEL_WIDTH + unit, top + 5, 1, y - top + 3, INK)
        text(LABEL_WIDTH + unit, top, "1x", 'text-anchor="middle"')
        y += LINE_HEIGHT + 4
        text(10, y, contest.verdict)
    size = f'width="{LABEL_WIDTH + PLOT_WIDTH + MARGIN}" height="{y + LINE_HEIGHT}"'
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, paper, *marks, "</svg>\n"])
