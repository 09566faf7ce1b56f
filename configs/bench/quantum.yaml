version: 1
doc: |
  For `tftrun bench quantum`. Times Gram matrices over sizes and the settings of the GPU switches.
  The base is one size under the run's own switches. Each study varies it, by default with values that lie around it.

params:
  studies:       {type: strings, optional: true, choices: [qubits, samples, tile, streams, vram, heatmap, ablation], doc: By default all that the backend can run}
  qubits:        {type: int, optional: true, min: 1, max: 1000, doc: "Of the base; 12 on a GPU, and 10 on a CPU"}
  samples:       {type: int, optional: true, min: 1, max: 1000000, doc: "Of the base; 8192 on a GPU, and 1024 on a CPU"}
  qubit_counts:  {type: ints, optional: true, doc: For the study qubits}
  sample_counts: {type: ints, optional: true, doc: For the study samples}
  tiles:         {type: ints, optional: true, doc: For the studies tile and heatmap}
  streams:       {type: ints, optional: true, doc: For the studies streams and heatmap}
  fractions:     {type: floats, optional: true, doc: For the study vram}
  repeats:       {type: int, default: 3, min: 1, max: 99, doc: The runs behind each median}
  out:           {type: path, default: bench_quantum, doc: The directory for the results}

  map:       {type: string, default: zz, choices: [angle, ry, ryrz, z, zz, iqp], doc: The feature map}
  reps:      {type: int, default: 2, min: 1, max: 1000, doc: "Repetitions of z, zz and iqp"}
  layers:    {type: int, optional: true, min: 0, max: 1000, doc: Entangling layers of angle and ryrz}
  reupload:  {type: bool, default: false, doc: Embed the features before every layer}
  precision: {type: string, default: fp32, choices: [fp32, fp64], doc: Amplitudes are complex64 or complex128}

nodes:
  kernel: {op: quantum_map, map: $map, reps: $reps, layers: $layers, reupload: $reupload, precision: $precision}
  sweeps:
    op: gram_sweeps
    in: kernel
    studies: $studies
    qubits: $qubits
    samples: $samples
    qubit_counts: $qubit_counts
    sample_counts: $sample_counts
    tiles: $tiles
    streams: $streams
    fractions: $fractions
    repeats: $repeats

  csv:  {op: write_table, in: sweeps, path: "${out}/results.csv"}
  json: {op: write_metrics, in: sweeps.report, path: "${out}/results.json"}
  page: {op: write_report, in: sweeps.report, path: "${out}/report.html"}

outputs: {report: sweeps.report}
