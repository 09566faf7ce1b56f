version: 1
doc: |
  Forecasts each series of a table with a model that forecast.yaml saved. The model knows the columns' roles.
  With no data it runs on the made-up daily sales that forecast.yaml trains on by default.
include: [shared/reading.yaml]

params:
  model:  {type: path, default: result/model.safetensors, doc: The saved model}
  data:   {type: path, optional: true, doc: "The table: each series' recent history, and its known inputs over the horizon"}
  query:  {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  future: {type: path, optional: true, needs: data, doc: A table of the known inputs over the horizon}
  as_of:  {type: string, optional: true, doc: "The time that series should reach, or now, today or yesterday; later targets are left out"}
  stale:  {type: string, default: warn, choices: [warn, skip, error], doc: "What to do with a series that ends before the others, or before as_of"}
  out:    {type: path, default: prediction, doc: The directory for the results}
  format: {type: string, default: csv, choices: [csv, parquet], doc: The format of the tables in out}

  forecast_table: {type: path, optional: true, doc: "One more place for the forecast, such as postgres:forecasts:append"}

  duplicates: {type: string, optional: true, choices: [error, first, last, mean, sum, min, max], doc: How to combine rows in one step; by default as in training}

  batch:     {type: int, optional: true, min: 1, doc: Windows to run at once; it changes no result beyond rounding}
  precision: {type: string, default: fp32, choices: [fp32, mixed], doc: "mixed is faster on a GPU; with fp32, all backends agree to rounding"}
  quantize:  {type: string, default: none, doc: "int4 or ternary rounds a dense model's weights first, and reports the error"}

nodes:
  model:    {op: quantize_model, in: {op: load_model, path: $model}, rule: $quantize}
  table:    {op: read_table, path: $data, query: $query, else: {op: example_sales}}
  ahead:    {op: read_table, path: $future}
  series:   {op: time_series, in: {table: table, future: ahead, like: model}, as_of: $as_of, duplicates: $duplicates}
  forecast: {op: forecast, in: [model, series], batch: $batch, precision: $precision, stale: $stale}

  forecast_file: {op: write_table, in: forecast, path: "${out}/forecast.${format}"}
  forecast_copy: {op: write_table, in: forecast, path: $forecast_table}
  metrics_file:  {op: write_metrics, in: [forecast.report, model.report], path: "${out}/metrics.json"}
