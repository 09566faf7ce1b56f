version: 1
doc: |
  Joins a greenhouse's climate to the weather outside, resamples both to hours, and forecasts the air temperature.
  The columns are those of the lettuce crop of the 3rd Autonomous Greenhouse Challenge. It needs DuckDB.
import: [../models/tft.yaml]
include: [../shared/reading.yaml]

params:
  climate: {type: path, doc: "The table with Date, Tair, Rhair, Tpipe and PARin"}
  weather: {type: path, doc: "The table with Date, Tout, Iglob and Windsp; where it goes on, it stands for the weather forecast"}
  horizon: {type: int, default: 24, min: 1, doc: Hours to forecast}
  holdout: {type: int, default: 168, min: 0, doc: Last hours to keep from training and to score}
  steps:   {type: int, default: 1000, min: 1, doc: The most optimiser steps}
  out:     {type: path, default: lettuce, doc: The directory for the results}
  query:
    type: string
    doc: SQL over the tables climate and weather
    default: |
      SELECT date_trunc('hour', Date) AS hour,
             avg(Tair) AS Tair, avg(Rhair) AS Rhair, avg(Tpipe) AS Tpipe, avg(PARin) AS PARin,
             avg(Tout) AS Tout, avg(Iglob) AS Iglob, avg(Windsp) AS Windsp
      FROM climate FULL JOIN weather USING (Date)
      GROUP BY hour
      ORDER BY hour

nodes:
  climate: {op: read_table, path: $climate}
  weather: {op: read_table, path: $weather}
  hourly:  {op: sql, in: [climate, weather], names: [climate, weather], query: $query}
  series:  {op: time_series, in: hourly, time: hour, target: Tair, known: [Tout, Iglob, Windsp], observed: [Rhair, Tpipe, PARin]}
  windows: {op: windows, in: series, horizon: $horizon, holdout: $holdout}
  model:
    op: train
    in: windows
    model: {use: tft, hidden: 32, heads: 4, horizon: $horizon}
    steps: $steps
    learning_rate: 0.004
  forecast: {op: forecast, in: [model, series], need_future: false}
  backtest: {op: backtest, in: [model, series], holdout: $holdout}
  charts:   {op: chart_series, in: {forecast: forecast.forecasts, backtest: backtest.forecasts}}

  hourly_file:   {op: write_table, in: hourly, path: "${out}/hourly.parquet"}
  forecast_file: {op: write_table, in: forecast, path: "${out}/forecast.csv"}
  model_file:    {op: save_model, in: model, path: "${out}/model.safetensors"}
  metrics_file:  {op: write_metrics, in: [model.report, windows.report, backtest.report, forecast.report], path: "${out}/metrics.json"}
  report_file:   {op: write_report, in: [model.report, windows.report, backtest.report, forecast.report, charts], path: "${out}/report.html"}
