# For forecast.yaml --params, on Stallion.
lookback: 24
min_lookback: 12
lower_bound: 0
steps: 1000
learning_rate: 0.002
validation: 0
ensemble: 10
