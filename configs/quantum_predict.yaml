version: 1
doc: |
  Predicts the label of each row of a table with a model that quantum_svm.yaml saved, and scores the rows that have one.
  With no data it runs on made-up rings like those that quantum_svm.yaml trains on by default.
include: [shared/reading.yaml]

params:
  model:   {type: path, default: classifier/model.safetensors, doc: The saved model}
  data:    {type: path, optional: true, doc: "The table, CSV or .npy, with the columns that training used"}
  query:   {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  label:   {type: string, optional: true, doc: "The column of true labels, if it is not called as in training"}
  labels:  {type: path, optional: true, needs: data, doc: The true labels if they are in a file of their own}
  exclude: {type: strings, optional: true, doc: Further columns that the training table did not have}
  out:     {type: path, default: classification, doc: The directory for the results}

# So that an infinity is refused as a missing value is, with its row.
defaults: {allow_infinity: true}

nodes:
  model: {op: load_svm, path: $model}
  samples:
    op: svm_samples
    in:
      table: {op: read_table, path: $data, query: $query, else: {op: example_rings, in: model, seed: 1}}
      labels: {op: read_table, path: $labels}
      model: model
    label: $label
    exclude: $exclude
  tested: {op: classify, in: [samples, model]}

  predictions_file: {op: write_table, in: tested, path: "${out}/predictions.csv"}
  metrics_file:     {op: write_metrics, in: tested.report, path: "${out}/metrics.json"}
  report_file:      {op: write_report, in: tested.report, path: "${out}/report.html"}
