version: 1
doc: The settings of every graph that reads option contracts.

params:
  data:    {type: path, optional: true, doc: The table of contracts}
  query:   {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  columns: {type: strings, default: [spot, strike, expiry, rate, dividend, volatility], doc: "Its names for these six, in this order"}

defaults: {percent_as_fraction: true}
