"""What people write instead: pandas and scikit-learn, the same metrics, and no interval, record or signature."""

import json

import numpy as np
import pandas as pd
from sklearn import metrics

table = pd.read_csv("truth.csv").merge(pd.read_csv("predictions.csv"), on="id")
labels = table["label"].to_numpy()
probabilities = table.drop(columns=["id", "label"]).to_numpy()
probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, predicted)
bins = np.clip(np.ceil(confidence * 15).astype(int) - 1, 0, 14)
answers = {
    "accuracy": metrics.accuracy_score(labels, predicted),
    "macro_f1": f1.mean(),
    "balanced_accuracy": recall.mean(),
    "mcc": metrics.matthews_corrcoef(labels, predicted),
    "confusion_matrix": metrics.confusion_matrix(labels, predicted).tolist(),
    "log_loss": metrics.log_loss(labels, probabilities),
    "brier": metrics.brier_score_loss(labels, probabilities),
    "roc_auc": metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
    "average_precision": metrics.average_precision_score(labels, probabilities),
    "ece": np.abs(np.bincount(bins, (predicted == labels) - confidence)).sum() / len(labels),
}
print(json.dumps(answers))
