"""Seeded data for the cases."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "абвгдежзийклмнопрстуфхцчшщ"


def binary(xp, rows, seed=0, dtype=np.float32):
    """Return int8 labels, 3% positive, and probabilities: 17 M distinct ones in 2e8 float32 rows."""
    rng = xp.random.default_rng(seed)
    score = rng.random(rows, np.float64 if dtype == np.float64 else np.float32)
    score = xp.floor(score * 2**24) / 2**24 if dtype == np.float32 else score.astype(dtype)
    return (rng.random(rows, np.float32) < 0.06 * score).astype(np.int8), score


def classes(xp, rows, count, seed=0, crowding=0.0):
    """Return int64 labels and predictions, 70% right. `crowding` is the share of rows forced into class 0."""
    rng = xp.random.default_rng(seed)
    label = rng.integers(0, count, rows) * (rng.random(rows, np.float32) >= crowding)
    return label, xp.where(rng.random(rows, np.float32) < 0.7, label, rng.integers(0, count, rows))


def probabilities(xp, rows, count, seed=0):
    """Return labels, and float32 rows of probabilities that favour them a little."""
    rng = xp.random.default_rng(seed)
    label, scores = rng.integers(0, count, rows), rng.random((rows, count), np.float32)
    scores[xp.arange(rows), label] += np.float32(0.3)
    scores /= scores.sum(axis=1, keepdims=True)
    return label, scores


def sentences(pairs, words=20, alphabet=LATIN, seed=0):
    """Return Arrow references of about so many words, and hypotheses with 12% of them replaced, lost or doubled."""
    rng = np.random.default_rng(seed)
    vocabulary = pa.array(["".join(rng.choice(list(alphabet), length)) for length in rng.integers(2, 9, 20_000)])
    offsets = np.concatenate([[0], rng.integers(words // 2, words * 3 // 2 + 1, pairs).cumsum()])
    reference = rng.integers(0, len(vocabulary), offsets[-1])
    hypothesis = np.where(
        rng.random(len(reference)) < 0.08, rng.integers(0, len(vocabulary), len(reference)), reference
    )
    copies = rng.choice([0, 1, 2], len(reference), p=[0.02, 0.96, 0.02])
    sides = (reference, offsets), (hypothesis.repeat(copies), np.concatenate([[0], copies.cumsum()])[offsets])
    return [pc.binary_join(pa.ListArray.from_arrays(ends, vocabulary.take(ids)), " ") for ids, ends in sides]


def strings(lengths, alphabet=LATIN, seed=0):
    """Return Arrow references of these lengths, and hypotheses with a tenth of their letters replaced."""
    rng = np.random.default_rng(seed)
    letters = np.frombuffer(alphabet.encode(), f"V{len(alphabet[0].encode())}")
    offsets = (np.concatenate([[0], np.cumsum(lengths)]) * letters.itemsize).astype(np.int32)
    reference = rng.integers(0, len(letters), lengths.sum(), np.uint8)
    hypothesis = np.where(rng.integers(0, 10, len(reference), np.uint8) == 0, np.roll(reference, 7), reference)
    return [
        pa.Array.from_buffers(
            pa.string(), len(lengths), [None, pa.py_buffer(offsets), pa.py_buffer(letters[side].tobytes())]
        )
        for side in (reference, hypothesis)
    ]


def log_table(rows, seed):
    """Return a label, two models' scores and one of 100 slices for each row."""
    label, old = binary(np, rows, seed)
    rng = np.random.default_rng([seed, 1])
    new = np.where(rng.random(rows, np.float32) < 0.9, old, old[::-1])
    return pa.table({"y": label, "s": old, "t": new, "site": rng.integers(0, 100, rows, np.int16)})


def written(folder, files, table, **options):
    """Return a folder of Parquet files as Arrow writes them by default. `table(i)` gives the rows of file i."""
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(lambda i: pq.write_table(table(i), draft / f"part-{i:05}.parquet", **options), range(files)))
        draft.rename(folder)
    return folder


def logs(settings, rows, files):
    return written(settings.folder / f"logs-{rows}-{files}", files, lambda i: log_table(rows // files, i))


def repeated(source, files):
    """Return a folder of so many files, hard links to those of `source`."""
    folder, originals = source.with_name(f"{source.name}-as-{files}"), sorted(source.iterdir())
    if not folder.exists():
        folder.mkdir()
        for i in range(files):
            (folder / f"part-{i:05}.parquet").hardlink_to(originals[i % len(originals)])
    return folder
