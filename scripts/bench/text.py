"""Edit distance and word error rate: on the GPU from cuDF strings, on the CPU from a Parquet file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import evalstream
from bench import data
from bench.harness import Case
from evalstream.engine import gpu
from evalstream.engine.placement import cores

WER = {
    "task": "text",
    "label": "ref",
    "prediction": "hyp",
    "metrics": ["wer", "substitutions", "deletions", "insertions"],
}


def cases(settings):
    pairs, rng = settings.rows(1e6), np.random.default_rng(0)
    with_long = np.full(pairs, 100)
    with_long[:: pairs // 4] = settings.rows(1e5) if settings.device == "cpu" else settings.rows(5e3)
    shapes = {
        "100 characters": (np.full(pairs, 100), data.LATIN),
        "1 to 200 characters": (rng.integers(1, 201, pairs), data.LATIN),
        "100 Cyrillic characters": (np.full(pairs, 100), data.CYRILLIC),
        f"four of {with_long[0]:,} characters among short ones": (with_long, data.LATIN),
    }
    for name, (lengths, alphabet) in shapes.items():
        if settings.only.search(name := f"edit distance, {name}"):
            yield _distance(settings, name, lengths, alphabet)
    if settings.device == "gpu":
        with_long[:: pairs // 4] = settings.rows(1e5)
        # cuDF gives each pair one thread, and would take minutes.
        case = _distance(settings, f"edit distance, four of {with_long[0]:,} among short ones", with_long, data.LATIN)
        case.peers.clear()
        yield case
    for name, alphabet in (("WER with its counts", data.LATIN), ("WER with its counts, Cyrillic", data.CYRILLIC)):
        if settings.only.search(name):
            yield _wer(settings, name, pairs, alphabet)
    if settings.only.search("CER"):
        yield _cer(settings)


def _on_gpu(columns, copies):
    gpu.start_cudf()
    import cudf

    return [cudf.concat([cudf.Series(column)] * copies, ignore_index=True) for column in columns]


def _file(settings, name, columns):
    table = pa.table(columns, ["ref", "hyp"])
    return data.written(settings.folder / f"{name} {len(table)}", 1, lambda _: table, row_group_size=2**17)


def _lists(folder):
    return [column.to_pylist() for column in pq.read_table(folder).columns]


def _distance(settings, name, lengths, alphabet):
    columns, cells = data.strings(lengths, alphabet), int((lengths.astype(np.int64) ** 2).sum())
    if settings.device == "gpu":
        copies = 1 if lengths.max() > 200 else 4
        reference, hypothesis = _on_gpu(columns, copies)
        peers = {"cuDF": lambda: reference.str.edit_distance(hypothesis).mean()}
        return Case(
            name, lambda: evalstream.edit_distance(reference, hypothesis).mean(), peers, copies * cells, "cells"
        )
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    folder = _file(settings, name, columns)
    peers = {"RapidFuzz": lambda: cpdist(*_lists(folder), scorer=Levenshtein.distance, workers=cores()).mean()}
    config = {**WER, "metrics": ["edit_distance"], "engine": {"device": "cpu"}}
    return Case(name, lambda: evalstream.evaluate(config, folder).value("edit_distance"), peers, cells, "cells")


def _cer(settings):
    pairs = settings.rows(1e6, 1e5)
    frame = dict(zip(("ref", "hyp"), columns := data.sentences(pairs), strict=True))
    config, peers = {**WER, "metrics": ["cer", "sentence_error_rate"], "engine": {"device": settings.device}}, {}
    if settings.device == "gpu":
        frame = dict(zip(frame, _on_gpu(columns, 1), strict=True))
    else:
        import jiwer

        peers["jiwer"] = lambda: jiwer.cer(*(column.to_pylist() for column in columns))
    return Case("CER", lambda: evalstream.evaluate(config, frame).value("cer"), peers, pairs, "pairs")


def _wer(settings, name, pairs, alphabet):
    columns = data.sentences(pairs, alphabet=alphabet)
    config = {**WER, "engine": {"device": settings.device}}
    if settings.device == "gpu":
        frame = dict(zip(("ref", "hyp"), _on_gpu(columns, copies := 10 if alphabet == data.LATIN else 5), strict=True))
        on_cpu = {**config, "engine": {"device": "cpu"}}, dict(zip(frame, columns, strict=True))
        peers = {f"the CPU twin on 1/{copies} of the pairs": lambda: evalstream.evaluate(*on_cpu).value("wer")}
        return Case(name, lambda: evalstream.evaluate(config, frame).value("wer"), peers, copies * pairs, "pairs")
    import jiwer
    import kaldialign
    import werx

    folder, words = _file(settings, name, columns), pc.sum(pc.count_substring(columns[0], " ")).as_py() + pairs

    def kaldi():
        return (
            sum(kaldialign.edit_distance(r.split(), h.split())["total"] for r, h in zip(*_lists(folder), strict=True))
            / words
        )

    peers = {"werx": lambda: werx.wer(*_lists(folder))}
    if alphabet == data.LATIN:
        peers |= {"kaldialign": kaldi, "jiwer": lambda: jiwer.wer(*_lists(folder))}
    return Case(name, lambda: evalstream.evaluate(config, folder).value("wer"), peers, pairs, "pairs")
