# Each of 40 handwritten digits searches 20 images for the same digit.
task: ranking
data: data/digit_search.csv
query: query
id: image
label: same_digit
models: [top_half, whole]
metrics: [{name: ndcg, k: 10}, map, mrr]
confidence: {}
