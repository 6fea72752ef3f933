"""A result as Markdown that fits a pull-request comment."""

import re
from collections.abc import Iterator

from evalstream.results.digest import Digest
from evalstream.results.findings import findings, headline, remarks, scope
from evalstream.results.sheets import BRIEF, Cell, Sheet, brief
from evalstream.results.wording import printable, shortened

MOST_BYTES = 60_000
"""GitHub takes comments of up to 65,536 characters."""

_MARKS = {"": "", "good": "🟢 ", "bad": "🔴 ", "unsure": "🟡 "}
_INERT = re.compile(
    r"""(?: [^\W_] | [ ,=%+()';\[-]
      | (?<=[^\W_])_(?=[^\W_])  # inside a word it is no emphasis
      | \.(?![^\W\d]) | [:&](?=\ ) | \](?![(\[:]) | <(?=[=\d]) | >(?==)  # no address, emoji, entity, link or tag
    )*""",
    re.VERBOSE,
)


def as_markdown(digest: Digest) -> str:
    answer = headline(digest)
    blocks = [f"## {_MARKS[answer.tone]}{_inert(answer.text)}"]
    blocks += [f"{_MARKS[line.tone]}{_inert(line.text)}" for line in findings(digest)]
    closing = [_inert(line) for line in (*remarks(digest), scope(digest))]
    for most in (BRIEF, BRIEF // 3, 0):
        tables = ["\n".join(_table(sheet)) for sheet in brief(digest, most)]
        text = "\n\n".join([*blocks, *tables, *closing]) + "\n"
        if len(text.encode()) <= MOST_BYTES:
            return text
    return f"{blocks[0]}\n\nThe rest is too long for a comment: see `report.html`.\n"


def _table(sheet: Sheet) -> Iterator[str]:
    yield f"### {_inert(sheet.title)}\n"
    yield _row([_cell(Cell(name)) for name in sheet.header])
    yield _row(["---" if i < sheet.labels else "---:" for i in range(len(sheet.header))])
    yield from (_row([_cell(cell) for cell in row]) for row in sheet.rows)
    if sheet.left_out:
        yield f"\nAnd {sheet.left_out:,} more, in `results.json`."


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell) -> str:
    detail = f" <sub>{_inert(cell.detail)}</sub>" if cell.detail else ""
    return f"{_MARKS[cell.tone]}{_inert(cell.text)}{detail}".replace("|", r"\|")


def _inert(text: str) -> str:
    """Put the words that could be read as markup in code spans: backslashes stop neither mentions nor bare links."""
    text = printable(shortened(text, 600)).strip()
    if re.match(r"([-+]|\d+[.)]|-[- ]*)( |$)|>|\[.*\]:", text):  # it would start a list, rule, quote or definition
        return _code(text)
    if _INERT.fullmatch(text):
        return text
    return " ".join(word if _INERT.fullmatch(f"{word} ") else _code(word) for word in text.split(" "))


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
