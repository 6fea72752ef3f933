# A job on two worker processes, each on a GPU with `device: gpu`. The result is that of one process.
# This small file is one partition; a glob or a Parquet file is shared among the workers.
# For a cluster of your own, give `scheduler: tcp://HOST:8786` in place of `workers`; see docs/clusters.md.
task: binary
data: data/breast_cancer.csv
label: diagnosis
positive: malignant
models: {old: naive_bayes, new: logistic}
metrics: [auc, log_loss]
engine: {workers: 2}
