version: 1
doc: |
  Trains the model of forecast.yaml with rolling features as observed inputs, and forecasts each series.
  rolling_predict.yaml runs the saved model. With no data it forecasts the temperature of a made-up greenhouse.
import: [models/tft.yaml]
include: [shared/reading.yaml]

params:
  data:        {type: path, optional: true, doc: "The table, with one row for each series and time"}
  query:       {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  future:      {type: path, optional: true, needs: data, doc: A table of the known inputs over the horizon}
  series:      {type: strings, optional: true, needs: data, doc: The columns that tell series apart}
  time:        {type: strings, optional: true, needs: data, doc: "The column of times, or two: a date and a time of day"}
  target:      {type: strings, optional: true, needs: data, doc: "The columns to forecast, which all get rolling features"}
  static:      {type: strings, optional: true, needs: data, doc: Inputs with one value for each series}
  known:       {type: strings, optional: true, needs: data, doc: Inputs that are known ahead of time}
  observed:    {type: strings, optional: true, needs: data, doc: Inputs that are known only for the past}
  categorical: {type: strings, optional: true, needs: data, doc: The inputs that are categories}
  out:         {type: path, default: rolling_result, doc: The directory for the results}

  columns:    {type: strings, optional: true, needs: data, doc: More columns that get rolling features}
  rolling:    {type: strings, default: [15min, 1h], doc: The widths of the windows}
  statistics: {type: strings, default: [mean, std, min, max], choices: [mean, std, min, max], doc: What each window gives}

  step:       {type: string, optional: true, needs: data, doc: "The time between the model's steps; inferred by default"}
  duplicates: {type: string, optional: true, needs: data, choices: [error, first, last, mean, sum, min, max], doc: How to combine rows in one step; an error by default}
  as_of:      {type: string, optional: true, doc: "The time that series should reach; later targets and observed inputs are left out"}
  horizon:    {type: int, default: 24, min: 1, doc: Steps to forecast}
  lookback:   {type: int, optional: true, min: 1, doc: Past steps that the model sees; by default three horizons or two seasons}
  quantiles:  {type: floats, default: [0.1, 0.5, 0.9], doc: "The quantiles to forecast, in rising order"}
  season:     {type: int, optional: true, min: 1, doc: "Steps in a cycle; by default a day, a week or a year of steps"}
  holdout:    {type: int, default: 0, min: 0, doc: Last steps of each series to keep from training and to score}

  hidden:        {type: int, default: 32, min: 1, doc: The width of every layer}
  heads:         {type: int, default: 4, min: 1, doc: Attention heads; they must divide hidden}
  dropout:       {type: float, default: 0.1, min: 0, max: 0.99, doc: The dropout rate}
  batch:         {type: int, default: 64, min: 1, doc: Windows at a time}
  steps:         {type: int, default: 1000, min: 1, doc: The most optimiser steps}
  learning_rate: {type: float, default: 0.004, min: 0, doc: The highest learning rate}
  patience:      {type: int, default: 6, min: 0, doc: Validations with no gain before training stops; 0 never stops early}
  precision:     {type: string, default: auto, choices: [auto, fp32, mixed], doc: auto is mixed on a card that offers it}
  seed:          {type: int, default: 0, min: 0, doc: "Decides the first weights, the samples and the dropout"}

defaults:
  rolling: $rolling
  statistics: $statistics
  as_of: $as_of

nodes:
  table:   {op: read_table, path: $data, query: $query}
  ahead:   {op: read_table, path: $future}
  rolled:  {op: rolling_features, in: table, series: $series, time: $time, columns: [$target, $columns], avoid: [$target, $known]}
  made_up: {op: rolling_features, in: {op: example_sensors}, time: time, columns: air_temp_c}
  series:
    op: time_series
    in: {table: rolled, future: ahead}
    series: $series
    time: $time
    target: $target
    static: $static
    known: $known
    observed: ["*__rolling_*", $observed]
    categorical: $categorical
    step: $step
    duplicates: $duplicates
    else: {op: time_series, in: made_up, time: time, target: air_temp_c, observed: "*__rolling_*", step: 1h, duplicates: last}
  windows: {op: windows, in: series, lookback: $lookback, horizon: $horizon, holdout: $holdout, season: $season}
  fitted:
    op: train
    in: windows
    model: {use: tft, hidden: $hidden, heads: $heads, horizon: $horizon, dropout: $dropout, quantiles: $quantiles, seasonal_lags: 32}
    batch: $batch
    steps: $steps
    learning_rate: $learning_rate
    patience: $patience
    precision: $precision
    seed: $seed
  model:    {op: keep_rolling, in: [fitted, rolled], else: {op: keep_rolling, in: [fitted, made_up]}}
  forecast: {op: forecast, in: [fitted, series], need_future: false}
  backtest: {op: backtest, in: [fitted, series, windows], holdout: $holdout}
  explain:  {op: explain, in: [fitted, series]}
  charts:   {op: chart_series, in: {forecast: forecast.forecasts, backtest: backtest.forecasts}}

  model_file:      {op: save_model, in: model, path: "${out}/model.safetensors"}
  forecast_file:   {op: write_table, in: forecast, path: "${out}/forecast.csv"}
  backtest_file:   {op: write_table, in: backtest, path: "${out}/backtest.csv"}
  importance_file: {op: write_table, in: explain.importance, path: "${out}/importance.csv"}
  metrics_file:
    op: write_metrics
    in: [fitted.report, windows.report, backtest.report, forecast.report, explain.report]
    path: "${out}/metrics.json"
  report_file:
    op: write_report
    in: [fitted.report, windows.report, backtest.report, forecast.report, explain.report, charts]
    path: "${out}/report.html"
