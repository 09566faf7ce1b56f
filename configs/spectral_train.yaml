version: 1
doc: |
  Trains a complex-valued network to map an option contract to the spectrum of its put's payoff, on paths that are
  simulated anew at each step and never stored. It then scores the network's prices against Black-Scholes.
import: [models/spectral.yaml]

params:
  out:    {type: path, default: spectral, doc: The directory for the results}
  target: {type: string, default: transform, choices: [transform, characteristic], doc: "The Fourier transform of rows of payoffs, or the payoff's characteristic function"}
  bins:   {type: int, default: 16, min: 1, max: 256, doc: Complex values in a spectrum}

  spot:       {type: floats, default: [80, 120], doc: The lowest and the highest spot}
  strike:     {type: floats, default: [80, 120], doc: The same for the strike}
  expiry:     {type: floats, default: [0.1, 2], doc: "The same for the expiry, in years"}
  rate:       {type: floats, default: [0, 0.1], doc: The same for the interest rate}
  dividend:   {type: floats, default: [0, 0.05], doc: The same for the dividend yield}
  volatility: {type: floats, default: [0.1, 0.5], doc: The same for the volatility}

  paths:          {type: int, default: 4096, min: 1, doc: "Paths for each contract; for transform, a multiple of bins"}
  path_steps:     {type: int, optional: true, min: 1, max: 100000, doc: "Time steps in a path; by default 1, or 64 under euler"}
  scheme:         {type: string, default: log_euler, choices: [log_euler, euler], doc: "log_euler is exact at any number of steps, and euler is biased"}
  normalise:      {type: bool, default: false, doc: "Rescale the paths so that their mean is the forward, which biases a price"}
  path_precision: {type: string, default: fp32, choices: [fp32, fp64], doc: The paths' arithmetic; the network's is FP32}

  hidden: {type: int, default: 64, min: 1, doc: Complex features in each hidden layer}
  norm:   {type: string, optional: true, choices: [parts, whiten], doc: "A batch norm in each residual block: of each part, or whitening both"}

  steps:         {type: int, default: 10000, min: 1, doc: Optimiser steps}
  batch:         {type: int, default: 128, min: 1, doc: Contracts in each step}
  learning_rate: {type: float, default: 0.04, min: 0, doc: The highest learning rate}
  schedule:      {type: string, default: cosine, choices: [constant, cosine, one_cycle], doc: How the rate changes over the steps}
  seed:          {type: int, default: 0, min: 0, doc: "Decides the first weights, the contracts and the paths"}
  resume:        {type: string, default: "false", doc: "true to go on from the checkpoint in out; or another checkpoint, or its directory"}
  checkpoint_seconds: {type: float, default: 60, min: 0, doc: Time between checkpoints}

  test_contracts: {type: int, default: 1024, min: 1, doc: Sobol contracts to score}
  test_scramble:  {type: int, optional: true, min: 0, doc: "A seed that scrambles them, for choosing settings on other contracts than the plain ones"}

defaults: {spot: $spot, strike: $strike, expiry: $expiry, rate: $rate, dividend: $dividend, volatility: $volatility}

nodes:
  samples: {op: spectral_samples, target: $target, bins: $bins, paths: $paths, steps: $path_steps, scheme: $scheme, normalise: $normalise, precision: $path_precision}
  fitted:
    op: train
    in: samples
    model: {use: spectral, hidden: $hidden, bins: $bins, norm: $norm}
    steps: $steps
    batch: $batch
    learning_rate: $learning_rate
    schedule: $schedule
    precision: fp32
    seed: $seed
    resume: $resume
    checkpoint: "${out}/checkpoint.safetensors"
    checkpoint_seconds: $checkpoint_seconds
    log: "${out}/log.jsonl"
  contracts: {op: sobol_contracts, count: $test_contracts, scramble: $test_scramble}
  prices:    {op: spectral_price, in: [fitted, contracts]}

  model_file:   {op: save_model, in: fitted, path: "${out}/model.safetensors"}
  test_file:    {op: write_table, in: {op: append_columns, in: [{op: array_to_table, in: contracts}, prices]}, path: "${out}/test.csv"}
  metrics_file: {op: write_metrics, in: [prices.report, fitted.report], path: "${out}/metrics.json"}
