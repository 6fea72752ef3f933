# Species of iris. One model gives a class, the other a probability for each class.
task: multiclass
data: data/iris.csv
label: species
models:
  sepals: by_sepals
  all_features: {columns: [setosa, versicolor, virginica]}
metrics: [accuracy, f1, kappa, confusion_matrix]
confidence: {}
