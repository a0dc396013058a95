"""The multilabel metrics by pandas and scikit-learn, with no interval, record or signature."""

import json

import numpy as np
import pandas as pd
from sklearn import metrics

truth = pd.read_csv("truth.csv", index_col="id")
probabilities = pd.read_csv("predictions.csv", index_col="id").loc[truth.index, truth.columns].to_numpy()
labels = truth.to_numpy()
answers = {
    "roc_auc": metrics.roc_auc_score(labels, probabilities),
    "average_precision": metrics.average_precision_score(labels, probabilities),
    "log_loss": np.mean([metrics.log_loss(*pair) for pair in zip(labels.T, probabilities.T, strict=True)]),
}
for average in ("macro", "micro", "samples"):
    answers[f"{average}_f1"] = metrics.f1_score(labels, probabilities > 0.5, average=average, zero_division=0)
print(json.dumps(answers))
