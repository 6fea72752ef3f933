# The progression of diabetes after a year, overall and by age.
task: regression
data: data/diabetes.csv
label: progression
models: [neighbours, linear]
metrics: [rmse, mae, r2]
slices: [{column: age, edges: [40, 60]}]
confidence: {}
