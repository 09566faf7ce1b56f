version: 1
doc: |
  Copies a table from one format to another, or saves what a query makes of it.
  With no data it writes the made-up daily sales that forecast.yaml trains on by default.
include: [shared/reading.yaml]

params:
  data:  {type: path, optional: true, doc: "The table: CSV, .parquet, .npy or postgres:TABLE"}
  query: {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of the table, which it calls data"}
  out:   {type: path, default: table.csv, doc: "Where to write it, in the format that this name shows"}

nodes:
  table: {op: read_table, path: $data, query: $query, allow_infinity: true, else: {op: example_sales}}
  saved: {op: write_table, in: table, path: $out}
