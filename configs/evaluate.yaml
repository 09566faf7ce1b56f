version: 1
doc: |
  Scores and explains a model that forecast.yaml saved, on a table that goes on past its training.
  With no data it runs on later days of the made-up sales that forecast.yaml trains on by default.
include: [shared/reading.yaml]

params:
  model:  {type: path, default: result/model.safetensors, doc: The saved model}
  data:   {type: path, optional: true, doc: "The table: the period to score, and some history before it"}
  from:   {type: string, optional: true, doc: "The first time to forecast; by default the first after the model's training"}
  stride: {type: int, optional: true, min: 1, doc: Steps between origins; by default the horizon}
  out:    {type: path, default: evaluation, doc: The directory for the results}

  naive_history: {type: int, optional: true, min: 2, doc: The steps that give the naive forecasts their spread; by default all}
  batch:         {type: int, default: 64, min: 1, max: 65536, doc: Windows to run at once; it changes no result beyond rounding}

nodes:
  model:    {op: load_model, path: $model}
  table:    {op: read_table, path: $data, else: {op: example_sales, days: 820}}
  series:   {op: time_series, in: {table: table, like: model}}
  backtest: {op: backtest, in: [model, series], from: $from, stride: $stride, naive_history: $naive_history, batch: $batch}

  backtest_file:   {op: write_table, in: backtest, path: "${out}/backtest.csv"}
  by_series_file:  {op: write_table, in: backtest.by_series, path: "${out}/scores_by_series.csv"}
  by_horizon_file: {op: write_table, in: backtest.by_horizon, path: "${out}/scores_by_horizon.csv"}
  metrics_file:    {op: write_metrics, in: backtest.report, path: "${out}/metrics.json"}
