"""An independent definition of every metric. Each takes rows (label `y`, prediction `s`, weight `w`) and the options.

The result is a number, NaN where it is undefined, or a dict by class.
"""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

NAN = float("nan")


def mean(values, d):
    return np.average(values, weights=d.w)


def both_classes(oracle):
    return lambda d, **options: oracle(d, **options) if len(set(d.y)) == 2 else NAN


def outcome(cell):
    return lambda d, threshold=0.5: d.w[2 * d.y + (d.s >= threshold) == cell].sum()


def at_threshold(score, **fixed):
    return lambda d, threshold=0.5: score(d.y, d.s >= threshold, sample_weight=d.w, **fixed)


def mcc(y, predicted, sample_weight):
    return (
        sk.matthews_corrcoef(y, predicted, sample_weight=sample_weight)
        if min(len(set(y)), len(set(predicted))) > 1
        else NAN
    )


def area(score, y, s, w, bins=None):
    if not y.any() or (score is sk.roc_auc_score and y.all()):
        return NAN
    return score(y, s if bins is None else np.floor(s * bins), sample_weight=w)


def log_loss(d):
    return sk.log_loss(d.y, d.s, sample_weight=d.w, labels=[0, 1])


def ece(score, right, w, bins):
    cells = np.minimum(np.floor(score * bins), bins - 1)
    gaps = [w[m].sum() * abs(np.average(score[m] - right[m], weights=w[m])) for m in (cells == c for c in set(cells))]
    return sum(gaps) / w.sum()


def gauc(d, group):
    groups = [m for m in (d.user == user for user in set(d.user)) if len(set(d.y[m])) == 2]
    areas = [pair_auc(d.y[m], d.s[m], d.w[m]) for m in groups]
    return np.average(areas, weights=[d.w[m].sum() for m in groups]) if groups else NAN


def pair_auc(y, s, w):
    return np.average((np.sign(s[y == 1, None] - s[y == 0]) + 1) / 2, weights=np.outer(w[y == 1], w[y == 0]))


def roc(d):
    return sk.roc_curve(d.y, d.s, sample_weight=d.w, drop_intermediate=False)[:2]


def recall_at_precision(d, precision):
    precisions, recalls, _ = sk.precision_recall_curve(d.y, d.s, sample_weight=d.w)
    return recalls[precisions >= precision].max() if d.y.any() else NAN


def recall_at_fpr(d, fpr):
    across, up = roc(d)
    return up[across <= fpr].max()


def eer(d):
    across, up = roc(d)
    return np.interp(1, across + up, across)


BINARY = {
    "auc": lambda d, bins=None: area(sk.roc_auc_score, d.y, d.s, d.w, bins),
    "average_precision": lambda d, bins=None: area(sk.average_precision_score, d.y, d.s, d.w, bins),
    "precision": at_threshold(sk.precision_score, zero_division=NAN),
    "recall": at_threshold(sk.recall_score, zero_division=NAN),
    "f1": at_threshold(sk.f1_score, zero_division=NAN),
    "accuracy": at_threshold(sk.accuracy_score),
    "mcc": at_threshold(mcc),
    **{name: outcome(cell) for cell, name in enumerate(("tn", "fp", "fn", "tp"))},
    "log_loss": log_loss,
    "brier": lambda d: sk.brier_score_loss(d.y, d.s, sample_weight=d.w, pos_label=1),
    "normalized_entropy": both_classes(
        lambda d: log_loss(d) / sk.log_loss(d.y, np.full(len(d.y), mean(d.y, d)), sample_weight=d.w)
    ),
    "calibration": lambda d: mean(d.s, d) / mean(d.y, d) if d.y.any() else NAN,
    "ece": lambda d, bins=15: ece(d.s, d.y, d.w, bins),
    "gauc": gauc,
    "recall_at_precision": recall_at_precision,
    "recall_at_fpr": both_classes(recall_at_fpr),
    "eer": both_classes(eer),
    "ks": both_classes(lambda d: abs(np.subtract(*roc(d))).max()),
}


def one_hot(classes, d):
    return classes[:, None] == np.arange(d.s.shape[1])


def indicators(d, threshold=0.5):
    """Labels and predictions as [rows, classes]."""
    return (d.y, d.s >= threshold) if d.y.ndim == 2 else (one_hot(d.y, d), one_hot(d.s.argmax(axis=1), d))


def averaged(which, d, average="macro", zero_division=None, over="present", threshold=0.5):
    y, predicted = indicators(d, threshold)
    labels = np.flatnonzero((y | predicted).any(axis=0) | (over == "all"))
    if not len(labels) or (average == "weighted" and not y.any()):
        return {} if average == "none" else NAN
    unset = NAN if average in ("none", "micro") else 0
    scores = sk.precision_recall_fscore_support(
        y,
        predicted,
        labels=labels,
        average={"none": None, "macro_pr": "macro"}.get(average, average),
        sample_weight=d.w,
        zero_division=unset if zero_division is None else zero_division,
    )
    if average == "macro_pr":
        return 2 * scores[0] * scores[1] / (scores[0] + scores[1]) if scores[0] + scores[1] else 0
    return dict(zip(labels.tolist(), scores[which], strict=True)) if average == "none" else scores[which]


def against_the_rest(score, d, average="macro"):
    y = indicators(d)[0]
    if average == "micro":
        return area(score, y.ravel(), d.s.ravel(), d.w.repeat(y.shape[1]))
    areas = np.array([area(score, y[:, c], d.s[:, c], d.w) for c in range(y.shape[1])])
    if average == "none":
        return dict(enumerate(areas))
    defined = ~np.isnan(areas)
    return (
        np.average(areas[defined], weights=(d.w @ y)[defined] if average == "weighted" else None)
        if defined.any()
        else NAN
    )


OVER_CLASSES = {
    **{name: partial(averaged, i) for i, name in enumerate(("precision", "recall", "f1"))},
    "auc": partial(against_the_rest, sk.roc_auc_score),
    "average_precision": partial(against_the_rest, sk.average_precision_score),
}


def class_outcome(cell):
    return lambda d: dict(
        enumerate(sk.multilabel_confusion_matrix(*indicators(d), sample_weight=d.w).reshape(-1, 4)[:, cell])
    )


def confusion_matrix(d):
    matrix = sk.confusion_matrix(d.y, d.s.argmax(axis=1), sample_weight=d.w, labels=range(d.s.shape[1]))
    return {pair: mass for pair, mass in np.ndenumerate(matrix) if mass}


def of_best(score):
    return lambda d: score(d.y, d.s.argmax(axis=1), sample_weight=d.w)


def sampled_classes(d, draws=1, replacement=False):
    drawn = d.drawn(draws, replacement)
    return {c: d.w @ (drawn == c).sum(axis=1) for c in range(d.s.shape[1])}


MULTICLASS = {
    **OVER_CLASSES,
    "accuracy": lambda d, k=1: mean((np.argsort(-d.s, kind="stable")[:, :k] == d.y[:, None]).any(axis=1), d),
    **{name: class_outcome(cell) for cell, name in enumerate(("tn", "fp", "fn", "tp"))},
    "confusion_matrix": confusion_matrix,
    "balanced_accuracy": of_best(sk.balanced_accuracy_score),
    "mcc": of_best(mcc),
    "kappa": of_best(sk.cohen_kappa_score),
    "log_loss": lambda d: sk.log_loss(d.y, d.s, sample_weight=d.w, labels=range(d.s.shape[1])),
    "brier": lambda d: mean(((d.s - one_hot(d.y, d)) ** 2).sum(axis=1), d),
    "ece": lambda d, bins=15: ece(d.s.max(axis=1), d.s.argmax(axis=1) == d.y, d.w, bins),
    "sampled_accuracy": lambda d, draws=1, replacement=False: mean(
        (d.drawn(draws, replacement) == d.y[:, None]).any(axis=1), d
    ),
    "sampled_classes": sampled_classes,
}

MULTILABEL = {
    **OVER_CLASSES,
    "exact_match": at_threshold(sk.accuracy_score),
    "hamming_loss": at_threshold(sk.hamming_loss),
}


def of_numbers(score):
    return lambda d: score(d.y, d.s, sample_weight=d.w)


def pearson(d):
    if min(len(set(d.y)), len(set(d.s))) < 2:
        return NAN
    covariance = np.cov(d.y, d.s, aweights=d.w)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


REGRESSION = {
    "mse": of_numbers(sk.mean_squared_error),
    "rmse": of_numbers(sk.root_mean_squared_error),
    "mae": of_numbers(sk.mean_absolute_error),
    "mape": lambda d: of_numbers(sk.mean_absolute_percentage_error)(d) if d.y.all() else NAN,
    "r2": lambda d: of_numbers(sk.r2_score)(d) if len(set(d.y)) > 1 else NAN,
    "pearson": pearson,
    "mean_error": lambda d: mean(d.s - d.y, d),
}


def edits(d, tokens):
    """Each pair's `ins`, `del`, `sub`, `total` and reference `length`, as columns."""
    kaldi = pytest.importorskip("kaldialign").edit_distance
    pairs = [(tokens(y), tokens(s)) for y, s in zip(d.y, d.s, strict=True)]
    found = [Counter(kaldi(y, s) if y else {"ins": len(s), "total": len(s)}, length=len(y)) for y, s in pairs]
    return {key: np.array([row[key] for row in found]) for key in ("ins", "del", "sub", "total", "length")}


def error_rate(tokens, d):
    found = edits(d, tokens)
    return d.w @ found["total"] / (d.w @ found["length"]) if found["length"].any() else NAN


def edit_distance(d, normalized=False):
    found = edits(d, list)
    return mean(found["total"] / (found["length"] if normalized else 1), d)


TEXT = {
    "wer": partial(error_rate, str.split),
    "cer": partial(error_rate, lambda text: list(" ".join(text.split()))),
    "substitutions": lambda d: d.w @ edits(d, str.split)["sub"],
    "deletions": lambda d: d.w @ edits(d, str.split)["del"],
    "insertions": lambda d: d.w @ edits(d, str.split)["ins"],
    "sentence_error_rate": lambda d: mean([y.split() != s.split() for y, s in zip(d.y, d.s, strict=True)], d),
    "edit_distance": edit_distance,
}


def by_query(d, values):
    """{query: {document: value}}, without the NaNs that stand for rows that a file lacks."""
    found = {}
    for query, document, value in zip(d.user.tolist(), d.id.tolist(), values.tolist(), strict=True):
        if value == value:
            found.setdefault(str(query), {})[str(document)] = value
    return found


def trec_eval(whole, cut, d, k=None):
    """As with `trec_eval -c`, a judged query that has no results scores 0."""
    qrels = {query: {doc: int(grade) for doc, grade in judged.items()} for query, judged in by_query(d, d.y).items()}
    run = by_query(d, d.s)
    if k and not cut:
        run = {query: dict(sorted(docs.items(), key=lambda doc: doc[::-1])[-k:]) for query, docs in run.items()}
    measure = f"{cut}.{k}" if k and cut else whole
    scores = pytest.importorskip("pytrec_eval").RelevanceEvaluator(qrels, {measure}).evaluate(run)
    weights = dict(zip(map(str, d.user.tolist()), d.w, strict=True))
    values = [scores[query][measure.replace(".", "_")] if query in scores else 0 for query in qrels]
    return np.average(values, weights=[weights[query] for query in qrels])


RANKING = {
    "ndcg": partial(trec_eval, "ndcg", "ndcg_cut"),
    "map": partial(trec_eval, "map", "map_cut"),
    "mrr": partial(trec_eval, "recip_rank", None),
    "precision": partial(trec_eval, "set_P", "P"),
    "recall": partial(trec_eval, "set_recall", "recall"),
    "hit_rate": lambda d, k=1000: trec_eval(None, "success", d, k),
}

ORACLES = {
    "binary": BINARY,
    "multiclass": MULTICLASS,
    "multilabel": MULTILABEL,
    "regression": REGRESSION,
    "text": TEXT,
    "ranking": RANKING,
}
