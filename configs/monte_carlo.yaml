version: 1
doc: |
  Prices a call and a put for each row of a table of contracts, by simulating geometric Brownian motion.
  The table needs the columns spot, strike, expiry (in years), rate, dividend and volatility (fractions a year).
  With no data it prices a few made-up contracts.
include: [shared/reading.yaml, shared/contracts.yaml]

params:
  paths:      {type: int, default: 1048576, min: 1, max: 1099511627776, doc: Paths for each contract}
  steps:      {type: int, optional: true, min: 1, max: 100000, doc: "Time steps in a path; by default 64, or 1 for a European payoff under log_euler"}
  payoff:     {type: string, default: european, choices: [european, asian, geometric], doc: "On the last price, or on the arithmetic or the geometric mean of the prices after each step"}
  scheme:     {type: string, default: log_euler, choices: [log_euler, euler], doc: "log_euler is exact at any number of steps, and euler is biased"}
  antithetic: {type: bool, default: false, doc: Let half of the paths mirror the others}
  control:    {type: bool, default: false, doc: "Use a control variate: the geometric option for asian, and otherwise the underlying"}
  greeks:     {type: bool, default: false, doc: "Add delta and vega, with their standard errors"}
  normalise:  {type: bool, default: false, doc: "Rescale the paths so that their mean is the forward, which biases a price"}
  precision:  {type: string, default: fp32, choices: [fp32, fp64], doc: The paths' arithmetic}
  seed:       {type: int, default: 0, min: 0, doc: Decides the paths}
  tiles:      {type: int, optional: true, min: 1, max: 65536, doc: About how many tiles of paths to launch at once; it changes no result}
  out:        {type: path, default: prices.csv, doc: "The table to write: the input, and the prices with their standard errors"}

nodes:
  table:     {op: read_table, path: $data, query: $query, else: {op: array_to_table, in: {op: sobol_contracts, count: 16}}}
  contracts: {op: table_to_array, in: table, columns: $columns}
  prices:
    op: monte_carlo
    in: contracts
    paths: $paths
    steps: $steps
    payoff: $payoff
    scheme: $scheme
    antithetic: $antithetic
    control: $control
    greeks: $greeks
    normalise: $normalise
    precision: $precision
    seed: $seed
    tiles: $tiles
  price_file: {op: write_table, in: {op: append_columns, in: [table, prices], numbers: $columns}, path: $out}
