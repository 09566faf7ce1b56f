version: 1
doc: For `tftrun bench tft`. Forecasts from every origin of a holdout, and writes only the metrics.

params:
  model:     {type: path, doc: The saved model}
  data:      {type: path, doc: The table}
  holdout:   {type: int, min: 1, doc: The last steps of each series to forecast}
  batch:     {type: int, min: 1, doc: Windows to run at once}
  precision: {type: string, choices: [fp32, mixed], doc: The precision of the model's products}
  out:       {type: path, doc: The directory for the results}

nodes:
  model:    {op: load_model, path: $model}
  series:   {op: time_series, in: {table: {op: read_table, path: $data}, like: model}}
  backtest: {op: backtest, in: [model, series], holdout: $holdout, stride: 1, batch: $batch, precision: $precision}
  metrics:  {op: write_metrics, in: backtest.report, path: "${out}/metrics.json"}
