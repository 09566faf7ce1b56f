version: 1
doc: |
  Computes y = x W^T + bias with the weight W rounded to ternary or int4, and says how much that changes W.
  With no files it runs on made-up values.

params:
  x:           {type: path, optional: true, needs: weight, doc: "A .npy file of floats, [..., inputs]"}
  weight:      {type: path, optional: true, needs: x, doc: "A .npy file of floats, [outputs, inputs], not yet rounded"}
  bias:        {type: path, optional: true, needs: x, doc: "A .npy file of floats, [outputs]"}
  rule:        {type: string, default: rowmax, doc: "rowmax or absmean for ternary weights, int4, or a plugin's"}
  threshold:   {type: float, default: 0.05, min: 0, max: 1, doc: "For rowmax: the share of a row's largest weight up to which weights are 0"}
  activations: {type: string, default: exact, choices: [exact, fp16, int8], doc: "What x is rounded to first, which changes the result"}
  out:         {type: path, default: y.npy, doc: The .npy file of the result}
  packed:      {type: path, optional: true, doc: A .npy file to write the packed levels to}
  scale:       {type: path, optional: true, doc: A .npy file to write their scales to}
  metrics:     {type: path, optional: true, doc: A JSON file for the error and the notices}

defaults: {type: f32, floats_only: true}

nodes:
  x: {op: read_array, path: $x, else: {op: apply, operator: random, with: ["shape=64,1024", distribution=normal]}}
  weight:
    op: read_array
    path: $weight
    else:
      op: apply
      operator: subtract
      in: [{op: apply, operator: greater, in: [draw_1, draw_2]}, {op: apply, operator: greater, in: [draw_2, draw_3]}]
  draw_1: {op: apply, operator: random, with: ["shape=256,1024", stream=1]}
  draw_2: {op: apply, operator: random, with: ["shape=256,1024", stream=2]}
  draw_3: {op: apply, operator: random, with: ["shape=256,1024", stream=3]}
  bias: {op: read_array, path: $bias}

  y:
    op: apply
    operator: lowbit_linear
    in: [x, weight, bias]
    with: ["rule=${rule}", "threshold=${threshold}", "activations=${activations}"]
  levels: {op: apply, operator: lowbit_pack, in: weight, with: ["rule=${rule}", "threshold=${threshold}"], output: packed}
  scales: {op: apply, operator: lowbit_pack, in: weight, with: ["rule=${rule}", "threshold=${threshold}"], output: scale}

  y_file:       {op: write_array, in: y, path: $out}
  packed_file:  {op: write_array, in: levels, path: $packed}
  scale_file:   {op: write_array, in: scales, path: $scale}
  error:        {op: quantization_error, in: weight, rule: $rule, threshold: $threshold}
  metrics_file: {op: write_metrics, in: error, path: $metrics}
