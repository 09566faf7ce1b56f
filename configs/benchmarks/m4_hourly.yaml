# For forecast.yaml --params, on M4 hourly. The lookback reaches the same hours of the week before.
lookback: 192
steps: 5000
learning_rate: 0.002
validation: 0
ensemble: 5
