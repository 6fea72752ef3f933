# Two classifiers of breast tumours, on 569 real cases.
task: binary
data: data/breast_cancer.csv
label: diagnosis
positive: malignant
models: {old: naive_bayes, new: logistic}
metrics: [auc, average_precision, precision, recall, f1]
