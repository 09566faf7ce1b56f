version: 1
doc: |
  Computes the quantum kernel |<psi(x)|psi(y)>|^2 between all rows of a table, or between them and those of a second.
  Each column drives one qubit. With no data it runs on made-up samples.
include: [shared/quantum_map.yaml, shared/reading.yaml]

params:
  data:    {type: path, optional: true, doc: "The samples X: a table or a .npy file"}
  against: {type: path, optional: true, needs: data, doc: "Samples Y for the matrix's columns; by default X"}
  query:   {type: string, optional: true, needs: data, doc: "SQL whose result is used in place of each of those tables, which it calls data"}
  columns: {type: strings, optional: true, needs: data, doc: "The features, as names or patterns; by default all columns"}
  exclude: {type: strings, optional: true, needs: data, doc: "Columns that are no features, such as a label"}
  center:  {type: bool, default: false, doc: "Centre the matrix in feature space, on the mean of Y"}
  out:     {type: path, default: gram.npy, doc: The .npy file of the matrix}
  metrics: {type: path, optional: true, doc: "A JSON file for the settings, times and counters"}

  samples: {type: int, default: 256, min: 1, max: 10000000, doc: "Without data, how many samples to make up"}
  qubits:  {type: int, default: 8, min: 1, max: 1000, doc: "Without data, the features of each"}
  repeats: {type: int, default: 0, min: 0, max: 1000, doc: "For timing: compute the matrix this many more times"}

# So that an infinity is refused as a missing value is, with its row.
defaults: {allow_infinity: true}

nodes:
  x:
    op: table_to_array
    in: {op: read_table, path: $data, query: $query}
    columns: $columns
    exclude: $exclude
    else: {op: example_angles, samples: $samples, qubits: $qubits}
  y:       {op: table_to_array, in: {op: read_table, path: $against, query: $query}, columns: $columns, exclude: $exclude}
  weights: {op: table_to_array, in: {op: read_table, path: $weights}}
  kernel:  {op: quantum_map, in: weights, repeats: $repeats}
  gram:    {op: gram_matrix, in: [kernel, x, y], center: $center}

  matrix_file:  {op: write_array, in: gram, path: $out}
  metrics_file: {op: write_metrics, in: gram.report, path: $metrics}
