import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalstream.results.digest import Digest
from evalstream.results.summary import as_markdown
from evalstream.results.wording import printable

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
OUR_BLOCKS = {"h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", ""}


def shown(result):
    """Return the text of each heading, paragraph and cell, having checked that the only markup is our own."""
    texts = []
    for block in MARKDOWN.parse(as_markdown(Digest(result.content))):
        assert block.tag in OUR_BLOCKS and block.type != "html_block"
        pieces = [piece for piece in block.children or () if piece.content not in ("<sub>", "</sub>")]
        for piece in pieces:
            assert piece.type in ("text", "code_inline")
            assert piece.type == "code_inline" or not re.search(r"[@#$]|www\.\w|://|:\w+:", piece.content)
        texts += ["".join(piece.content for piece in pieces)] if pieces else []
    return texts


def test_it_opens_with_the_answer(compared):
    assert shown(compared)[:3] == [
        "🔴 Gates: 1 failed, 29 passed",
        "🟢 new against old: better on auc, log_loss.",
        "🔴 1 slice got significantly worse: shop=s7.",
    ]


def test_hostile_text_stays_text(hostile, hostile_texts):
    assert set(shown(hostile["classes"])) >= {printable(text) for text in hostile_texts}
    assert printable(hostile_texts[1]) in shown(hostile["words"])


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"ab1 \\`|*_~[]()<>=!&#;:.-+@$/", "amp", "www"]), min_size=1, max_size=8).map("".join))
def test_any_name_reads_as_written(on_cpu, name):
    result = on_cpu({"y": [1.0]}, task="regression", label="y", models={"base": "y", f"{name}": "y"}, metrics=["mae"])
    texts = shown(result)
    assert not name.strip() or name.strip() in texts
    assert f"{name} against base: level on mae.".strip() in texts


@pytest.mark.parametrize("models", [30, 300])
def test_it_fits_a_comment(on_cpu, models):
    data = {"y": [1.0] * 40, "g": [f"{i}{'語`' * 200}" for i in range(40)]}
    names = {f"{i}{'語*' * 300}": "y" for i in range(models)}
    result = on_cpu(data, task="regression", label="y", models=names, slices=["g"], metrics=["mae"])
    assert len(as_markdown(Digest(result.content)).encode()) < 65_536
    assert "share the lowest mae" in shown(result)[0]
