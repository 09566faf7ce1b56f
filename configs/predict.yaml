version: 1
doc: |
  Forecasts each series of a table with a model that forecast.yaml saved. The model knows the columns' roles.
  With no data it runs on the made-up daily sales that forecast.yaml trains on by default.

params:
  model:  {type: path, default: result/model.safetensors, doc: The saved model}
  data:   {type: path, optional: true, doc: "The table: each series' recent history, and its known inputs over the horizon"}
  future: {type: path, optional: true, needs: data, doc: A table of the known inputs over the horizon}
  stale:  {type: string, default: warn, choices: [warn, skip, error], doc: What to do with a series that ends before the others}
  out:    {type: path, default: prediction, doc: The directory for the results}

  separator:      {type: string, optional: true, doc: "The field separator, or tab; detected by default"}
  decimal:        {type: string, optional: true, choices: [".", ","], doc: The decimal mark; detected by default}
  encoding:       {type: string, optional: true, doc: The text encoding; detected by default}
  date_order:     {type: string, optional: true, choices: [ymd, dmy, mdy], doc: For dates such as 01/02/2024; detected by default}
  header_rows:    {type: int, optional: true, min: 1, doc: "The row of names and any rows under it, such as units"}
  missing_values: {type: strings, optional: true, doc: More texts that mean a missing value}

defaults:
  separator: $separator
  decimal: $decimal
  encoding: $encoding
  date_order: $date_order
  header_rows: $header_rows
  missing_values: $missing_values

nodes:
  model:    {op: load_model, path: $model}
  table:    {op: read_table, path: $data, else: {op: example_sales}}
  ahead:    {op: read_table, path: $future}
  series:   {op: time_series, in: {table: table, future: ahead, like: model}}
  forecast: {op: forecast, in: [model, series], stale: $stale}

  forecast_file: {op: write_table, in: forecast, path: "${out}/forecast.csv"}
  metrics_file:  {op: write_metrics, in: forecast.report, path: "${out}/metrics.json"}
