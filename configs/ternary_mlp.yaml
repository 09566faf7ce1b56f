version: 1
doc: |
  Trains a classifier with ternary weights on a table of numbers, and scores it on rows that it has not seen.
  With no data it learns whether two made-up numbers are both positive.
import: [models/mlp.yaml]
include: [shared/reading.yaml]

params:
  data:    {type: path, optional: true, doc: "The table, with a row for each sample"}
  query:   {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  label:   {type: string, default: label, doc: "The column of classes, which are numbered from 0"}
  columns: {type: strings, optional: true, needs: data, doc: "The inputs, as names or patterns; by default all other columns"}
  exclude: {type: strings, optional: true, needs: data, doc: "Columns to leave out, such as an id"}
  classes: {type: int, default: 10, min: 2, max: 100000, doc: How many there may be}
  holdout: {type: float, default: 0.2, min: 0, max: 1, doc: "The share of the rows, evenly spread, to keep from training and to score"}
  out:     {type: path, default: mlp, doc: The directory for the results}

  quantize:      {type: string, default: ternary, doc: "ternary, rowmax, int4, or none for dense weights"}
  hidden:        {type: int, default: 128, min: 1, doc: The width of the two hidden layers}
  dropout:       {type: float, default: 0.1, min: 0, max: 0.99, doc: The dropout rate}
  steps:         {type: int, default: 1000, min: 1, doc: Optimiser steps}
  batch:         {type: int, default: 64, min: 1, doc: Rows in each step}
  learning_rate: {type: float, default: 0.004, min: 0, doc: The highest learning rate}
  seed:          {type: int, default: 0, min: 0, doc: "Decides the first weights, the samples and the dropout"}

nodes:
  table: {op: read_table, path: $data, query: $query}
  x:
    op: table_to_array
    in: table
    columns: $columns
    exclude: [$label, $exclude]
    type: f32
    else: {op: apply, operator: random, with: ["shape=1000,2", distribution=normal]}
  labels:
    op: table_to_array
    in: table
    columns: $label
    type: f32
    else:
      op: apply
      operator: greater
      in: [{op: apply, operator: sum, in: x, with: axis=1}, {op: apply, operator: max, in: x, with: axis=1}]
  rows: {op: labelled_rows, in: [x, labels], classes: $classes, holdout: $holdout}
  fitted:
    op: train
    in: rows
    model: {use: mlp, hidden: $hidden, classes: $classes, dropout: $dropout, quantize: $quantize}
    steps: $steps
    batch: $batch
    learning_rate: $learning_rate
    seed: $seed
  tested: {op: score_rows, in: [fitted, rows]}

  model_file:       {op: save_model, in: fitted, path: "${out}/model.safetensors"}
  predictions_file: {op: write_table, in: {op: array_to_table, in: tested, names: [row, label, predicted]}, path: "${out}/predictions.csv"}
  metrics_file:     {op: write_metrics, in: [fitted.report, tested.report], path: "${out}/metrics.json"}
