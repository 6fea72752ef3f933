# Is the new model better, how surely, and where is it worse? The gates set the exit status.
task: binary
data: data/breast_cancer.csv
id: case
label: diagnosis
positive: malignant
models: {old: naive_bayes, new: logistic}
metrics: [auc, accuracy, recall, log_loss, ece]
slices: [{column: radius, edges: [13, 16]}]
confidence: {level: 0.95}
gates:
  - {metric: auc, model: new, at_least: 0.97}
  - {metric: accuracy, model: new, versus: old, at_least: -0.05, slices: each}
samples:
  mistakes: {size: 5, worst: true}
