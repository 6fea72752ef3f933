# Runs of six handwritten digits, read out as words by two classifiers.
task: text
data: data/digit_reading.csv
label: written
models: [naive_bayes, neighbours]
normalize: [lowercase, punctuation]
metrics: [wer, cer, substitutions, deletions, insertions]
confidence: {unit: row}  # for speech, name the speaker's column
samples:
  mistakes: {size: 5, worst: true}
