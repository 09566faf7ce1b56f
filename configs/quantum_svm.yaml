version: 1
doc: |
  Trains a support vector classifier on a quantum fidelity kernel, and scores it beside an RBF kernel on the same features.
  With no data it runs on two made-up rings. quantum_predict.yaml uses the model that it saves.
include: [shared/reading.yaml, shared/quantum_map.yaml]

params:
  train:        {type: path, optional: true, doc: "The training table, CSV or .npy, with a row for each sample"}
  test:         {type: path, optional: true, needs: train, doc: "The table to predict, and to score if it has labels"}
  query:        {type: string, optional: true, needs: train, doc: "SQL whose result is used in place of each of those tables, which it calls data"}
  label:        {type: string, optional: true, doc: "The column of labels; by default label, or else the last"}
  train_labels: {type: path, optional: true, needs: train, doc: The training labels if they are in a file of their own}
  test_labels:  {type: path, optional: true, needs: test, doc: The test labels if they are in a file of their own}
  columns:      {type: strings, optional: true, doc: The inputs; by default all other columns}
  exclude:      {type: strings, optional: true, doc: "Columns to leave out, such as an id"}
  out:          {type: path, default: classifier, doc: The directory for the results}

  qubits: {type: int, optional: true, min: 1, doc: "The features that PCA makes; by default 8, or as many as the inputs if those are fewer"}
  pca:    {type: bool, default: true, doc: With false each input drives one qubit}
  range:  {type: strings, default: [0, 1], doc: "To which the features are scaled, such as 0,pi; or none"}

  c:            {type: floats, optional: true, doc: "The cost of a margin error, or several to choose from; by default five from 0.1 to 10"}
  folds:        {type: int, optional: true, min: 2, doc: "Of the cross-validation; by default 3, or none for a single c"}
  class_weight: {type: strings, default: [none], doc: "none, balanced, or LABEL:WEIGHT for some classes"}
  normalize:    {type: bool, default: false, doc: "Divide k(x, y) by sqrt(k(x, x) k(y, y))"}
  center:       {type: bool, default: false, doc: "Center the kernel matrix, which helps the solver when all entries are near 1"}
  tolerance:    {type: float, default: 1e-5, doc: The largest KKT violation at which the solver stops}
  baseline:     {type: bool, default: true, doc: Also fit and score an RBF kernel}

# So that an infinity is refused as a missing value is, with its row.
defaults: {allow_infinity: true}

nodes:
  training:
    op: svm_samples
    in:
      table: {op: read_table, path: $train, query: $query, else: {op: example_rings, inputs: $qubits, seed: 0}}
      labels: {op: read_table, path: $train_labels}
    label: $label
    columns: $columns
    exclude: $exclude
  testing:
    op: svm_samples
    in:
      table: {op: read_table, path: $test, query: $query, else: {op: example_rings, inputs: $qubits, seed: 1, unless: $train}}
      labels: {op: read_table, path: $test_labels}
      like: training
    need_labels: true
  kernel: {op: quantum_map, in: {op: table_to_array, in: {op: read_table, path: $weights}}}
  log:    {op: journal, log: "${out}/log.jsonl", tensorboard: "${out}/tensorboard"}
  fitted:
    op: fit_svm
    in: [training, kernel, log]
    qubits: $qubits
    pca: $pca
    range: $range
    c: $c
    folds: $folds
    class_weight: $class_weight
    normalize: $normalize
    center: $center
    tolerance: $tolerance
    baseline: $baseline
  tested: {op: classify, in: [testing, fitted, fitted.baseline, log]}

  # The predictions come first, so that a wrong test table is found before any training.
  predictions_file: {op: write_table, in: tested, path: "${out}/predictions.csv"}
  model_file:       {op: save_svm, in: fitted, path: "${out}/model.safetensors"}
  metrics_file:     {op: write_metrics, in: [fitted.report, tested.report], path: "${out}/metrics.json"}
  report_file:      {op: write_report, in: [fitted.report, tested.report], path: "${out}/report.html"}
