# Whether a handwritten digit is even, large or prime. Each row has a list of tags and a list of scores.
task: multilabel
data: data/digit_tags.jsonl
label: tags
prediction: scores
classes: [even, large, prime]
metrics: [f1, auc, exact_match, {name: recall, average: none}]
