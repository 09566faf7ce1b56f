# For forecast.yaml --params, on ETT as 14 series.
calendar: [hour, weekday]
scale_input: true
learning_rate: 0.002
validation: 0
ensemble: 5
