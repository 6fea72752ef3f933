"""Write the data of the examples in configs/: cross-validated predictions on data sets that scikit-learn ships.

uv run scripts/example_data.py
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDER = Path(__file__).parents[1] / "configs" / "data"
FOLDS = KFold(5, shuffle=True, random_state=0)


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def probabilities(model, features, labels):
    return cross_val_predict(model, features, labels, cv=FOLDS, method="predict_proba")


def write(name, columns):
    pd.DataFrame(columns).to_csv(FOLDER / name, index=False, float_format="%.4g", lineterminator="\n")


def breast_cancer():
    features, benign = datasets.load_breast_cancer(return_X_y=True)
    models = {"naive_bayes": GaussianNB(), "logistic": logistic()}
    scores = {name: probabilities(model, features, benign)[:, 0] for name, model in models.items()}
    diagnosis = np.where(benign, "benign", "malignant")
    write("breast_cancer.csv", {"case": range(len(benign)), "radius": features[:, 0], "diagnosis": diagnosis, **scores})


def iris():
    flowers = datasets.load_iris()
    names, features, labels = flowers.target_names, flowers.data, flowers.target
    scores = dict(zip(names, probabilities(logistic(), features, labels).T, strict=True))
    by_sepals = cross_val_predict(GaussianNB(), features[:, :2], labels, cv=FOLDS)
    write("iris.csv", {"species": names[labels], "by_sepals": names[by_sepals], **scores})


def diabetes():
    features, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    models = {"neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor()), "linear": LinearRegression()}
    predictions = {name: cross_val_predict(model, features, progression, cv=FOLDS) for name, model in models.items()}
    write("diabetes.csv", {"age": features[:, 0], "progression": progression, **predictions})


def digits():
    images, digit = datasets.load_digits(return_X_y=True)
    tags = {"even": digit % 2 == 0, "large": digit >= 5, "prime": np.isin(digit, [2, 3, 5, 7])}
    scores = np.stack([probabilities(logistic(), images, tag)[:, 1] for tag in tags.values()], axis=1).round(3)
    rows = ({"tags": [name for name, tag in tags.items() if tag[i]], "scores": scores[i].tolist()} for i in range(150))
    (FOLDER / "digit_tags.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    # Each of 25 images searches 20 others for its own digit.
    query, image = np.arange(25).repeat(20), np.arange(100, 600)
    closeness = {
        name: -pairwise_distances(side)[query, image]
        for name, side in (("top_half", images[:, :32]), ("whole", images))
    }
    write(
        "digit_search.csv",
        {"query": query, "image": image, "same_digit": (digit[query] == digit[image]).astype(int), **closeness},
    )

    # Runs of six images are read out as words.
    words = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
    models = {"naive_bayes": GaussianNB(), "neighbours": KNeighborsClassifier()}
    read = {"written": digit} | {
        name: cross_val_predict(model, images, digit, cv=FOLDS) for name, model in models.items()
    }
    write(
        "digit_reading.csv",
        {name: [" ".join(run) for run in words[found[:720]].reshape(-1, 6)] for name, found in read.items()},
    )


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for example in (breast_cancer, iris, diabetes, digits):
        example()
