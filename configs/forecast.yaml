version: 1
doc: |
  Trains a Temporal Fusion Transformer on a table of time series, and forecasts each series.
  With no data it runs on made-up daily sales.
import: [models/tft.yaml]
include: [shared/reading.yaml]

params:
  data:        {type: path, optional: true, doc: "The table, with one row for each series and time"}
  query:       {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  future:      {type: path, optional: true, needs: data, doc: A table of the known inputs over the horizon}
  series:      {type: strings, optional: true, needs: data, doc: The columns that tell series apart}
  time:        {type: strings, optional: true, needs: data, doc: "The column of times, or two: a date and a time of day"}
  target:      {type: strings, optional: true, needs: data, doc: The columns to forecast}
  static:      {type: strings, optional: true, needs: data, doc: Inputs with one value for each series}
  known:       {type: strings, optional: true, needs: data, doc: Inputs that are known ahead of time}
  observed:    {type: strings, optional: true, needs: data, doc: Inputs that are known only for the past}
  categorical: {type: strings, optional: true, needs: data, doc: The inputs that are categories}
  wide:        {type: bool, optional: true, needs: data, doc: Make each target a series; by default when there are over 16 and no series column}
  out:         {type: path, default: result, doc: The directory for the results}
  format:      {type: string, default: csv, choices: [csv, parquet], doc: The format of the tables in out}
  forecast_table: {type: path, optional: true, doc: "One more place for the forecast, such as postgres:forecasts:append"}

  step:          {type: string, optional: true, needs: data, doc: "The time between rows, such as 15min, 1d, workday or 1month, or rows; inferred by default"}
  duplicates:    {type: string, optional: true, needs: data, choices: [error, first, last, mean, sum, min, max], doc: How to combine rows in one step; an error by default}
  gaps:          {type: string, optional: true, needs: data, choices: [missing, zero], doc: The target at a time with no row; missing by default}
  fill:          {type: string, optional: true, doc: "For a missing input: previous (the default), mean, a number, or skip to train on whole windows only"}
  sample_weight: {type: string, optional: true, needs: data, doc: A column that weighs each row in the loss}
  as_of:         {type: string, optional: true, doc: "The time that series should reach, or now, today or yesterday; later targets are left out"}
  stale:         {type: string, default: warn, choices: [warn, skip, error], doc: "What to do with a series that ends before the others, or before as_of"}

  horizon:   {type: int, default: 24, min: 1, doc: Steps to forecast}
  lookback:  {type: int, optional: true, min: 1, doc: Past steps that the model sees; by default three horizons or two seasons}
  quantiles: {type: floats, default: [0.1, 0.5, 0.9], doc: "The quantiles to forecast, in rising order"}
  season:    {type: int, optional: true, min: 1, doc: "Steps in a cycle; by default a day, a week or a year of steps"}
  holdout:   {type: int, default: 0, min: 0, doc: Last steps of each series to keep from training and to score}
  stride:    {type: int, optional: true, min: 1, doc: Steps between the origins of the backtest; by default the horizon}
  refit_every:   {type: int, default: 0, min: 0, doc: "In the backtest, train anew after this many origins; 0 trains once"}
  naive_history: {type: int, optional: true, min: 2, doc: The steps that give the naive forecasts their spread; by default all}
  explain_origins: {type: int, optional: true, min: 0, doc: "Origins to explain in each series; by default fewer the more series there are, and 0 for no explanations"}
  calibrate: {type: bool, default: false, doc: Move the quantiles so that they hold on the validation steps}

  calendar:     {type: strings, default: auto, choices: [auto, none, hour, weekday, day, month, year, season, position], doc: Known inputs to make from the time}
  cycles:       {type: ints, optional: true, min: 2, doc: "The lengths, in steps, of more cycles to give the model as known inputs"}
  scaling:      {type: strings, default: window, choices: [window, series, global, robust, log], doc: "By series and then by window, by series only, or all alike; add robust for quartiles, log for the targets' logarithm"}
  scale_input:  {type: bool, default: false, doc: "Tell the model each window's level and size, which scaling hides"}
  min_lookback: {type: int, optional: true, min: 1, doc: "The fewest past steps in a training window, which is then padded; by default the lookback"}
  lower_bound:  {type: floats, optional: true, doc: "The least that a forecast may be, such as 0: one number, or one for each target"}
  init_model:   {type: path, optional: true, doc: "A saved model to train further; it decides the roles, the window and the network"}

  hidden:        {type: int, default: 32, min: 1, doc: The width of every layer}
  heads:         {type: int, default: 4, min: 1, doc: Attention heads; they must divide hidden}
  dropout:       {type: float, default: 0.1, min: 0, max: 0.99, doc: The dropout rate}
  seasonal_lags: {type: int, default: 32, min: 0, max: 1000, doc: "The most past seasons to blend into the forecast; 0 gives the paper's model"}
  quantize:      {type: string, default: none, doc: "int4 or ternary trains low-bit weights, and saves them packed"}
  batch:         {type: int, default: 64, min: 1, doc: Windows at a time}
  accumulate:    {type: int, default: 1, min: 1, doc: Batches in each optimiser step}
  steps:         {type: int, default: 1000, min: 1, doc: The most optimiser steps}
  learning_rate: {type: float, default: 0.004, min: 0, doc: The highest learning rate}
  schedule:      {type: string, default: cosine, choices: [constant, cosine, one_cycle], doc: How the learning rate changes}
  clip:          {type: float, default: 1, min: 0, doc: The largest gradient norm; 0 for no clipping}
  weight_decay:  {type: float, default: 0, min: 0, doc: Decoupled weight decay}
  validation:    {type: int, optional: true, min: 0, doc: Steps before the holdout that decide when to stop; by default a tenth}
  patience:      {type: int, default: 6, min: 0, doc: Validations with no gain before training stops; 0 never stops early}
  precision:     {type: string, default: auto, choices: [auto, fp32, mixed], doc: auto is mixed on a card that offers it}
  seed:          {type: int, default: 0, min: 0, doc: "Decides the first weights, the samples and the dropout"}

  refit_final:    {type: bool, default: false, doc: "Then train anew on the validation steps too, for as many steps as were best"}
  ensemble:       {type: int, optional: true, min: 1, max: 1024, doc: "Models to train and average; by default one, or as many as init_model has"}
  search_seconds: {type: float, default: 0, min: 0, doc: "Time to spend first on choosing hidden, learning_rate and dropout by validation loss"}
  search:
    type: strings
    default: ["learning_rate=0.0005|0.001|0.002|0.004|0.008", "dropout=0|0.1|0.2|0.35", "hidden=8|16|32|64|128"]
    doc: The values that the search may try

  resume:             {type: string, default: "false", doc: "true to go on from the checkpoint in out; or another checkpoint, or its directory"}
  checkpoint_seconds: {type: float, default: 60, min: 0, doc: Time between checkpoints}
  log_every:          {type: int, optional: true, min: 1, doc: "Steps between lines of log.jsonl; by default a hundredth of the steps, and at least 25"}

nodes:
  table: {op: read_table, path: $data, query: $query}
  ahead: {op: read_table, path: $future}
  initial: {op: quantize_model, in: {op: load_model, path: $init_model}, rule: $quantize}
  series:
    op: time_series
    in: {table: table, future: ahead, like: initial}
    series: $series
    time: $time
    target: $target
    static: $static
    known: $known
    observed: $observed
    categorical: $categorical
    wide: $wide
    step: $step
    duplicates: $duplicates
    gaps: $gaps
    sample_weight: $sample_weight
    as_of: $as_of
    else:
      op: time_series
      in: {table: {op: example_sales}, like: initial}
      series: store
      time: date
      target: units
      static: store
      known: promotion
      as_of: $as_of
  windows:
    op: windows
    in: [series, initial]
    lookback: $lookback
    min_lookback: $min_lookback
    horizon: $horizon
    holdout: $holdout
    validation: $validation
    season: $season
    calendar: $calendar
    cycles: $cycles
    scaling: $scaling
    scale_input: $scale_input
    fill: $fill
    lower_bound: $lower_bound
    stale: $stale
  fitted:
    op: train
    in: {source: windows, saved: initial}
    model: {use: tft, hidden: $hidden, heads: $heads, horizon: $horizon, dropout: $dropout, quantiles: $quantiles, seasonal_lags: $seasonal_lags, quantize: $quantize}
    batch: $batch
    accumulate: $accumulate
    steps: $steps
    learning_rate: $learning_rate
    schedule: $schedule
    clip: $clip
    weight_decay: $weight_decay
    patience: $patience
    precision: $precision
    seed: $seed
    refit_final: $refit_final
    ensemble: $ensemble
    search_seconds: $search_seconds
    search: $search
    resume: $resume
    checkpoint: "${out}/checkpoint.safetensors"
    checkpoint_seconds: $checkpoint_seconds
    log: "${out}/log.jsonl"
    tensorboard: "${out}/tensorboard"
    log_every: $log_every
  model:    {op: calibrate, in: [fitted, windows, initial], enabled: $calibrate}
  forecast: {op: forecast, in: [model, series], stale: $stale, need_future: false}
  backtest:
    op: backtest
    in: [model, series, windows]
    holdout: $holdout
    stride: $stride
    refit_every: $refit_every
    naive_history: $naive_history
  explain:  {op: explain, in: [model, series], origins: $explain_origins}
  charts:   {op: chart_series, in: {forecast: forecast.forecasts, backtest: backtest.forecasts}}

  model_file:      {op: save_model, in: model, path: "${out}/model.safetensors"}
  forecast_file:   {op: write_table, in: forecast, path: "${out}/forecast.${format}"}
  forecast_copy:   {op: write_table, in: forecast, path: $forecast_table}
  backtest_file:   {op: write_table, in: backtest, path: "${out}/backtest.${format}"}
  by_series_file:  {op: write_table, in: backtest.by_series, path: "${out}/scores_by_series.${format}"}
  by_horizon_file: {op: write_table, in: backtest.by_horizon, path: "${out}/scores_by_horizon.${format}"}
  importance_file: {op: write_table, in: explain.importance, path: "${out}/importance.${format}"}
  attention_file:  {op: write_table, in: explain.attention, path: "${out}/attention.${format}"}
  regimes_file:    {op: write_table, in: explain.regimes, path: "${out}/regimes.${format}"}
  metrics_file:
    op: write_metrics
    in: [fitted.report, windows.report, model.report, backtest.report, forecast.report, explain.report, initial.report]
    path: "${out}/metrics.json"
  report_file:
    op: write_report
    in: [fitted.report, windows.report, model.report, backtest.report, forecast.report, explain.report, charts]
    path: "${out}/report.html"
