version: 1
doc: |
  Prices a European call and put for each row of a table of contracts, with a surrogate that spectral_train.yaml saved.
  A contract outside the bounds of its training has out_of_bounds=1. With no data it prices a few made-up contracts.
include: [shared/reading.yaml, shared/contracts.yaml]

params:
  model:    {type: path, default: spectral/model.safetensors, doc: The saved surrogate}
  spectrum: {type: bool, default: false, doc: "Add the predicted spectrum, as real_K and imaginary_K"}
  out:      {type: path, default: spectral_prices.csv, doc: "The table to write: the input, and the prices"}

nodes:
  model:      {op: load_model, path: $model}
  table:      {op: read_table, path: $data, query: $query, else: {op: array_to_table, in: {op: sobol_contracts, count: 16}}}
  contracts:  {op: table_to_array, in: table, columns: $columns}
  prices:     {op: spectral_price, in: [model, contracts], spectrum: $spectrum}
  price_file: {op: write_table, in: {op: append_columns, in: [table, prices], numbers: $columns}, path: $out}
