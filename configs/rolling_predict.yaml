version: 1
doc: |
  Forecasts each series of a table with a model that rolling_forecast.yaml saved, which knows its rolling features.
  With no data it runs on the made-up greenhouse that rolling_forecast.yaml trains on by default.
include: [shared/reading.yaml]

params:
  model:  {type: path, default: rolling_result/model.safetensors, doc: The saved model}
  data:   {type: path, optional: true, doc: "The table: the lookback and the widest window before it, and the known inputs over the horizon"}
  query:  {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  future: {type: path, optional: true, needs: data, doc: A table of the known inputs over the horizon}
  as_of:  {type: string, optional: true, doc: "The time that series should reach; later targets and observed inputs are left out"}
  stale:  {type: string, default: warn, choices: [warn, skip, error], doc: "What to do with a series that ends before the others, or before as_of"}
  out:    {type: path, default: rolling_prediction, doc: The directory for the results}

nodes:
  model:    {op: load_model, path: $model}
  table:    {op: read_table, path: $data, query: $query, else: {op: example_sensors}}
  ahead:    {op: read_table, path: $future}
  rolled:   {op: rolling_features, in: {table: table, like: model}}
  series:   {op: time_series, in: {table: rolled, future: ahead, like: model}, as_of: $as_of}
  forecast: {op: forecast, in: [model, series], stale: $stale}

  forecast_file: {op: write_table, in: forecast, path: "${out}/forecast.csv"}
  metrics_file:  {op: write_metrics, in: forecast.report, path: "${out}/metrics.json"}
