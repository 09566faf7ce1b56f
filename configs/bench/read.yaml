version: 1
doc: A table for tftrun bench to read.
params:
  data: {type: path, doc: The table}
nodes:
  table: {op: read_table, path: $data}
outputs: {table: table}
