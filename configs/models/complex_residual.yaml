version: 1
doc: A residual block of two complex layers. `width` is that of its input, and `norm` adds a batch norm between them.
params:
  width: {type: int, min: 1}
  norm:  {type: string, optional: true, choices: [parts, whiten]}
inputs: [x]
nodes:
  first:  {op: complex_linear, in: x, width: $width}
  normal: {op: complex_batch_norm, in: first, norm: $norm, else: first}
  bent:   {op: mod_relu, in: normal}
  second: {op: complex_linear, in: bent, width: $width}
  sum:    {op: add, in: [x, second]}
outputs: {y: sum}
