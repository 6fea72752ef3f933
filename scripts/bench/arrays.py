"""Data in memory: `score`, `multinomial` and `Evaluator` beside TorchMetrics, torch and scikit-learn."""

from functools import partial

import numpy as np
import torch
import torchmetrics
from sklearn import metrics as sk
from torchmetrics.functional import classification as tm
from torchmetrics.functional import regression as tr

import evalstream
from bench import data
from bench.harness import Case

FLOAT32 = 2e-3
"""TorchMetrics sums in float32."""
OF_COUNTS = {"precision": "precision", "recall": "recall", "f1": "f1_score", "accuracy": "accuracy"}
"""With their names in TorchMetrics."""

_GLOBAL_ATOMICS = r"""
extern "C" __global__ void histogram(const float* score, const signed char* label, long long rows,
                                     unsigned long long* bins) {
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < rows; i += gridDim.x * blockDim.x)
        atomicAdd(&bins[2 * (int)(score[i] * 4095) + (label[i] != 0)], 1ULL);
}"""


def cases(settings):
    for group in (
        _binary,
        _binary_shapes,
        _predicted_classes,
        _scores,
        _draws,
        _multilabel,
        _regression,
        _entities,
        _batches,
    ):
        yield from group(settings)
        _release(settings)


def _case(
    settings, name, metric, label, prediction, torch_peer=None, sklearn=None, tolerance=FLOAT32, note=None, **options
):
    """`torch_peer` takes tensors (prediction, label) and `sklearn` arrays (label, prediction)."""

    def ours():
        answer = evalstream.score(metric, label, prediction, **options)
        return list(answer.values()) if isinstance(answer, dict) else answer

    peers = {}
    if torch_peer:
        peers["TorchMetrics"] = partial(torch_peer, torch.from_dlpack(prediction), torch.from_dlpack(label))
    if sklearn and settings.device == "cpu":
        peers["scikit-learn"] = partial(sklearn, label, prediction)
    moved = sum(array.nbytes for array in (label, prediction, options.get("weight")) if array is not None)
    unit = "rows" if prediction.ndim == 1 else "scores"
    return Case(name, ours, peers, prediction.size, unit, moved, tolerance, note)


def _unchecked(function, pick=None, **options):
    def peer(prediction, label):
        answer = function(prediction, label, validate_args=False, **options)
        return answer if pick is None else answer[pick]

    return peer


def _binary(settings):
    xp = settings.xp
    label, score = data.binary(xp, settings.rows(2e8, 1e7))
    case = partial(_case, settings, label=label, prediction=score)
    memory = partial(_auc_memory, settings, label, score) if settings.device == "gpu" else None
    yield case("exact AUC", "auc", torch_peer=_unchecked(tm.binary_auroc), sklearn=sk.roc_auc_score, note=memory)
    yield _binned(settings, "binned AUC, 4,095 bins", label, score)
    if settings.device == "gpu":
        yield _binned(settings, "binned AUC, five times the rows", xp.tile(label, 5), xp.tile(score, 5))
    yield case(
        "binary TP/FP/TN/FN",
        "tp",
        torch_peer=_unchecked(tm.binary_stat_scores, 0),
        sklearn=lambda y, s: sk.confusion_matrix(y, s >= 0.5)[1, 1],
    )
    for metric, name in OF_COUNTS.items():
        peer, oracle = _unchecked(getattr(tm, f"binary_{name}")), getattr(sk, f"{metric}_score")
        yield case(f"binary {metric}", metric, torch_peer=peer, sklearn=lambda y, s, f=oracle: f(y, s >= 0.5))
    yield case(
        "binary MCC",
        "mcc",
        torch_peer=_unchecked(tm.binary_matthews_corrcoef),
        sklearn=lambda y, s: sk.matthews_corrcoef(y, s >= 0.5),
    )
    yield case(
        "average precision",
        "average_precision",
        torch_peer=_unchecked(tm.binary_average_precision),
        sklearn=sk.average_precision_score,
    )
    yield case(
        "log loss",
        "log_loss",
        torch_peer=lambda s, y: torch.nn.functional.binary_cross_entropy(s, y.float()),
        sklearn=sk.log_loss,
    )
    yield case(
        "Brier", "brier", torch_peer=lambda s, y: tr.mean_squared_error(s, y.float()), sklearn=sk.brier_score_loss
    )
    yield case("normalized entropy", "normalized_entropy")
    yield case("calibration", "calibration")
    yield from _operating_points(case, "")
    # Past 2^24 rows in a bin, TorchMetrics' float32 counts stop growing.
    label, score = label[: settings.rows(2e7, 4e6)], score[: settings.rows(2e7, 4e6)]
    case = partial(_case, settings, label=label, prediction=score)
    yield case("ECE", "ece", torch_peer=_unchecked(tm.binary_calibration_error), tolerance=0.02)
    yield from _operating_points(case, f", {len(label):.0e} rows")


def _operating_points(case, size):
    at_fpr = _unchecked(tm.binary_sensitivity_at_specificity, 0, min_specificity=0.9)
    at_precision = _unchecked(tm.binary_recall_at_fixed_precision, 0, min_precision=0.04)
    yield case(f"EER{size}", "eer", torch_peer=_unchecked(tm.binary_eer))
    yield case(f"KS{size}", "ks")
    yield case(f"recall at an FPR{size}", "recall_at_fpr", torch_peer=at_fpr, fpr=0.1)
    yield case(f"recall at a precision{size}", "recall_at_precision", torch_peer=at_precision, precision=0.04)


def _binned(settings, name, label, score):
    xp = settings.xp

    def reference():
        if settings.device == "gpu":
            bins = xp.zeros(8192, np.uint64)
            xp.RawKernel(_GLOBAL_ATOMICS, "histogram")((2048,), (256,), (score, label, np.int64(len(score)), bins))
            bins = bins.get()
        else:
            bins = np.bincount(2 * (score * np.float32(4095)).astype(np.intp) + label, minlength=8192)
        negative, positive = bins.reshape(-1, 2).T.astype(np.float64)
        return positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum())

    case = _case(settings, name, "auc", label, score, tolerance=1e-9, bins=4095)
    case.peers["global atomics" if settings.device == "gpu" else "NumPy"] = reference
    return case


def _auc_memory(settings, label, score):
    _release(settings)
    pool = settings.xp.cuda.MemoryPool()
    with settings.xp.cuda.using_allocator(pool.malloc):
        evalstream.score("auc", label, score)
    torch.cuda.reset_peak_memory_stats()
    tm.binary_auroc(torch.from_dlpack(score), torch.from_dlpack(label), validate_args=False)
    return f"extra memory {pool.total_bytes() / 2**30:.2f} GiB against {torch.cuda.max_memory_allocated() / 2**30:.2f}"


def _binary_shapes(settings):
    xp, rows = settings.xp, settings.rows(1e8, 4e6)
    auroc = _unchecked(tm.binary_auroc)
    for name, dtype in (("float64", np.float64), ("float16", np.float16)):
        label, score = data.binary(xp, rows, 1, dtype)
        yield _case(settings, f"exact AUC, {name}", "auc", label, score, auroc, sk.roc_auc_score)
    label, score = data.binary(xp, rows, 2)
    weight = xp.random.default_rng(3).random(rows, np.float32) + np.float32(0.5)
    case = _case(
        settings,
        "exact AUC, weights",
        "auc",
        label,
        score,
        None,
        partial(sk.roc_auc_score, sample_weight=weight),
        weight=weight,
    )
    case.peers["TorchMetrics with no weights"] = lambda: [
        auroc(torch.from_dlpack(score), torch.from_dlpack(label)),
        None,
    ][1]
    yield case
    yield _case(
        settings, "exact AUC, all scores equal", "auc", label, xp.full_like(score, 0.5), auroc, sk.roc_auc_score
    )
    for few in (1_000, 1_000_000):
        yield _case(settings, f"exact AUC, {few:,} rows", "auc", label[:few], score[:few], auroc, sk.roc_auc_score)


def _predicted_classes(settings):
    xp, rows = settings.xp, settings.rows(2e8, 1e7)
    label, predicted = data.classes(xp, rows, 1000)
    case = partial(_case, settings, label=label, prediction=predicted, classes=1000)
    peer = partial(_unchecked, num_classes=1000)
    yield case(
        "per-class counts, 1,000 classes", "tp", torch_peer=peer(tm.multiclass_stat_scores, np.s_[:, 0], average=None)
    )
    yield case("multiclass MCC", "mcc", torch_peer=peer(tm.multiclass_matthews_corrcoef), sklearn=sk.matthews_corrcoef)
    yield case("kappa", "kappa", torch_peer=peer(tm.multiclass_cohen_kappa), sklearn=sk.cohen_kappa_score)
    yield case(
        "balanced accuracy",
        "balanced_accuracy",
        torch_peer=peer(tm.multiclass_recall),
        sklearn=sk.balanced_accuracy_score,
    )
    accuracy = peer(tm.multiclass_accuracy, average="micro")
    yield case("multiclass accuracy", "accuracy", torch_peer=accuracy, sklearn=sk.accuracy_score)
    for metric in ("precision", "recall"):
        oracle = partial(getattr(sk, f"{metric}_score"), average="macro")
        yield case(f"macro {metric}", metric, torch_peer=peer(getattr(tm, f"multiclass_{metric}")), sklearn=oracle)
    f1 = partial(sk.f1_score, average="macro")
    yield _case(settings, "macro F1, classes not given", "f1", label, predicted, peer(tm.multiclass_f1_score), f1)
    for name, count, crowding in (
        ("2 classes", 2, 0),
        ("128,000 classes", 128_000, 0),
        ("one class of 99%", 1000, 0.99),
    ):
        label, predicted = data.classes(xp, rows // 2, count, 1, crowding)
        # TorchMetrics counts in a square matrix, which 128,000 classes would make 131 GB.
        peer = _unchecked(tm.multiclass_f1_score, num_classes=count) if count <= 1000 else None
        yield _case(settings, f"macro F1, {name}", "f1", label, predicted, peer, f1, classes=count)
    label, predicted = data.classes(xp, rows, 10, 2)
    yield _case(
        settings,
        "confusion matrix, 10 classes",
        "confusion_matrix",
        label,
        predicted,
        _unchecked(tm.multiclass_confusion_matrix, num_classes=10),
        sk.confusion_matrix,
        classes=10,
    )


def _scores(settings):
    for count, values in (
        (1000, settings.rows(2e9, 5e7)),
        (10, settings.rows(2e8, 1e7)),
        (128_000, settings.rows(1e9, 3e7)),
    ):
        label, scores = data.probabilities(settings.xp, max(2, values // count), count)
        top5 = partial(sk.top_k_accuracy_score, k=5, labels=np.arange(count))
        case = _case(settings, f"top-5 accuracy, {count:,} classes", "accuracy", label, scores, None, top5, 1e-4, k=5)
        s, y = torch.from_dlpack(scores), torch.from_dlpack(label)
        case.peers["torch.topk"] = lambda s=s, y=y: (s.topk(5).indices == y[:, None]).any(1).double().mean()
        yield case
    label, scores = data.probabilities(settings.xp, settings.rows(1e7, 1e6), 10)
    case, peer = partial(_case, settings, label=label, prediction=scores), partial(_unchecked, num_classes=10)
    yield case(
        "one-against-the-rest AUC",
        "auc",
        torch_peer=peer(tm.multiclass_auroc),
        sklearn=partial(sk.roc_auc_score, multi_class="ovr"),
    )
    yield case(
        "one-against-the-rest average precision",
        "average_precision",
        torch_peer=peer(tm.multiclass_average_precision),
        sklearn=sk.average_precision_score,
    )
    yield case(
        "multiclass log loss",
        "log_loss",
        torch_peer=lambda s, y: torch.nn.functional.nll_loss(s.log(), y),
        sklearn=sk.log_loss,
    )
    yield case("multiclass Brier", "brier", sklearn=sk.brier_score_loss)
    yield case("sampled accuracy", "sampled_accuracy")
    yield case("sampled classes", "sampled_classes")
    yield case("multiclass ECE", "ece", torch_peer=peer(tm.multiclass_calibration_error), tolerance=0.05)


def _draws(settings):
    xp = settings.xp
    for count, rows in ((1000, settings.rows(2e6, 2e4)), (128_000, settings.rows(4e3, 100))):
        weights = xp.random.default_rng(0).random((rows, count), np.float32)
        weights *= xp.arange(count, dtype=np.float32)
        for draws, replacement in ((1, False), (16, True), (16, False)):
            kind = "1 draw" if draws == 1 else f"16 with{'' if replacement else 'out'} replacement"
            yield Case(
                f"multinomial, {count:,} classes, {kind}",
                lambda w=weights, d=draws, r=replacement: evalstream.multinomial(w, d, r).mean(),
                {
                    "torch": lambda w=weights, d=draws, r=replacement: (
                        torch.multinomial(torch.from_dlpack(w), d, r).double().mean()
                    )
                },
                weights.size,
                "weights",
                weights.nbytes,
                tolerance=3 / (rows * draws) ** 0.5,
            )


def _multilabel(settings):
    truth, scores = (column.reshape(-1, 20) for column in data.binary(settings.xp, 20 * settings.rows(5e6, 2e5)))
    case, peer = partial(_case, settings, label=truth, prediction=scores), partial(_unchecked, num_labels=20)
    for metric in ("precision", "recall", "f1"):
        oracle = partial(getattr(sk, f"{metric}_score"), average="macro")
        theirs = peer(getattr(tm, f"multilabel_{OF_COUNTS[metric]}"))
        yield case(f"multilabel {metric}", metric, torch_peer=theirs, sklearn=lambda y, s, f=oracle: f(y, s >= 0.5))
    yield case(
        "multilabel average precision",
        "average_precision",
        torch_peer=peer(tm.multilabel_average_precision),
        sklearn=sk.average_precision_score,
    )
    yield case("multilabel AUC", "auc", torch_peer=peer(tm.multilabel_auroc), sklearn=sk.roc_auc_score)
    yield case(
        "exact match",
        "exact_match",
        torch_peer=peer(tm.multilabel_exact_match, threshold=0.95),
        sklearn=lambda y, s: sk.accuracy_score(y, s >= 0.95),
        threshold=0.95,
    )
    yield case(
        "Hamming loss",
        "hamming_loss",
        torch_peer=peer(tm.multilabel_hamming_distance),
        sklearn=lambda y, s: sk.hamming_loss(y, s >= 0.5),
    )


def _regression(settings):
    rng, rows = settings.xp.random.default_rng(0), settings.rows(2e8, 2e7)
    label = rng.random(rows, np.float32) + np.float32(1)
    case = partial(_case, settings, label=label, prediction=label + rng.random(rows, np.float32) / np.float32(10))
    yield case("MSE", "mse", torch_peer=tr.mean_squared_error, sklearn=sk.mean_squared_error)
    yield case(
        "RMSE", "rmse", torch_peer=partial(tr.mean_squared_error, squared=False), sklearn=sk.root_mean_squared_error
    )
    yield case("mean error", "mean_error")
    yield case("MAE", "mae", torch_peer=tr.mean_absolute_error, sklearn=sk.mean_absolute_error)
    yield case("MAPE", "mape", torch_peer=tr.mean_absolute_percentage_error, sklearn=sk.mean_absolute_percentage_error)
    yield case("R²", "r2", torch_peer=tr.r2_score, sklearn=sk.r2_score)
    yield case("Pearson", "pearson", torch_peer=tr.pearson_corrcoef)


def _entities(settings):
    xp, rows = settings.xp, settings.rows(1e8, 2e6) // 10 * 10
    rng = xp.random.default_rng(0)
    score, entity = rng.random(rows, np.float32), rng.integers(0, rows // 10, rows)
    label = (rng.random(rows, np.float32) < 0.5 * score).astype(np.int8)
    yield _case(settings, "grouped AUC, groups of 10 in any order", "gauc", label, score, group=entity)
    yield _case(settings, "nDCG, queries of 10 in any order", "ndcg", label, score, query=entity, k=5)
    # Both peers go through the queries one at a time, and scikit-learn needs them as the rows of a matrix.
    label, score, query = label[:5000], score[:5000], xp.arange(5000) // 10
    for name, peer in (
        ("ndcg", "NormalizedDCG"),
        ("map", "MAP"),
        ("mrr", "MRR"),
        ("precision", "Precision"),
        ("recall", "Recall"),
        ("hit_rate", "HitRate"),
    ):
        k = None if name == "map" else 5

        def retrieval(s, y, peer=peer, k=k):
            metric = getattr(torchmetrics.retrieval, f"Retrieval{peer}")(top_k=k)
            metric.update(s, y.long(), torch.from_dlpack(query))
            return metric.compute()

        dense = (lambda y, s: sk.ndcg_score(y.reshape(-1, 10), s.reshape(-1, 10), k=5)) if name == "ndcg" else None
        yield _case(settings, f"{name}, 500 queries", name, label, score, retrieval, dense, query=query, k=k)


def _batches(settings):
    xp, batches = settings.xp, max(10, settings.rows(500))
    for name, task, options, peer, columns in (
        (
            "AUC",
            "binary",
            {"metrics": ["auc"]},
            torchmetrics.classification.BinaryAUROC,
            data.binary(xp, 1000 * batches),
        ),
        (
            "F1",
            "binary",
            {"metrics": ["f1"]},
            torchmetrics.classification.BinaryF1Score,
            data.binary(xp, 1000 * batches),
        ),
        (
            "macro F1",
            "multiclass",
            {"metrics": ["f1"], "classes": 100},
            partial(torchmetrics.classification.MulticlassF1Score, 100),
            data.classes(xp, 1000 * batches, 100),
        ),
    ):
        arrays = list(zip(*(column.reshape(batches, -1) for column in columns), strict=True))
        tensors = [tuple(map(torch.from_dlpack, pair)) for pair in arrays]

        def ours(config={"task": task, "label": "y", "prediction": "s", **options}, arrays=arrays):  # noqa: B006
            live = evalstream.Evaluator(config)
            for label, prediction in arrays:
                live.update({"y": label, "s": prediction})
            return live.result().value(config["metrics"][0])

        def theirs(peer=peer, tensors=tensors):
            metric = peer(validate_args=False).to(tensors[0][0].device)
            for label, prediction in tensors:
                metric.update(prediction, label)
            return metric.compute()

        yield Case(
            f"Evaluator, batches of 1,000, {name}",
            ours,
            {"TorchMetrics": theirs},
            batches,
            "batches",
            tolerance=FLOAT32,
        )


def _release(settings):
    if settings.device == "gpu":
        settings.xp.get_default_memory_pool().free_all_blocks()
        torch.cuda.empty_cache()
