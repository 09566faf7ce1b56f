version: 1
doc: |
  Scores and explains a model that forecast.yaml saved, on a table that goes on past its training.
  With no data it runs on later days of the made-up sales that forecast.yaml trains on by default.
include: [shared/reading.yaml]

params:
  model:  {type: path, default: result/model.safetensors, doc: The saved model}
  data:   {type: path, optional: true, doc: "The table: the period to score, and some history before it"}
  query:  {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  from:   {type: string, optional: true, doc: "The first time to forecast; by default the first after the model's training"}
  stride: {type: int, optional: true, min: 1, doc: Steps between origins; by default the horizon}
  out:    {type: path, default: evaluation, doc: The directory for the results}
  format: {type: string, default: csv, choices: [csv, parquet], doc: The format of the tables in out}

  duplicates:      {type: string, optional: true, choices: [error, first, last, mean, sum, min, max], doc: How to combine rows in one step; by default as in training}
  naive_history:   {type: int, optional: true, min: 2, doc: The steps that give the naive forecasts their spread; by default all}
  explain_origins: {type: int, optional: true, min: 0, doc: "Origins to explain in each series; by default fewer the more series there are, and 0 for no explanations"}
  batch:           {type: int, optional: true, min: 1, doc: Windows to run at once; it changes no result beyond rounding}
  precision:       {type: string, default: fp32, choices: [fp32, mixed], doc: "mixed is faster on a GPU; with fp32, all backends agree to rounding"}

defaults: {from: $from, batch: $batch, precision: $precision}

nodes:
  model:    {op: load_model, path: $model}
  table:    {op: read_table, path: $data, query: $query, else: {op: example_sales, days: 820}}
  series:   {op: time_series, in: {table: table, like: model}, duplicates: $duplicates}
  backtest: {op: backtest, in: [model, series], stride: $stride, naive_history: $naive_history}
  explain:  {op: explain, in: [model, series], period: new, origins: $explain_origins}
  charts:   {op: chart_series, in: {backtest: backtest.forecasts}}

  backtest_file:   {op: write_table, in: backtest, path: "${out}/backtest.${format}"}
  by_series_file:  {op: write_table, in: backtest.by_series, path: "${out}/scores_by_series.${format}"}
  by_horizon_file: {op: write_table, in: backtest.by_horizon, path: "${out}/scores_by_horizon.${format}"}
  importance_file: {op: write_table, in: explain.importance, path: "${out}/importance.${format}"}
  attention_file:  {op: write_table, in: explain.attention, path: "${out}/attention.${format}"}
  regimes_file:    {op: write_table, in: explain.regimes, path: "${out}/regimes.${format}"}
  metrics_file:    {op: write_metrics, in: [backtest.report, explain.report], path: "${out}/metrics.json"}
  report_file:     {op: write_report, in: [backtest.report, explain.report, charts], path: "${out}/report.html"}
