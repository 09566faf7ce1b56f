version: 1
doc: A complex-valued network from an option contract to the spectrum of its payoff.
import: [complex_residual.yaml]
params:
  hidden: {type: int, min: 1}
  bins:   {type: int, min: 1}
  norm:   {type: string, optional: true}
inputs: {required: [contract], optional: [target]}
nodes:
  lifted:   {op: complex_linear, in: {op: complex, in: contract}, width: $hidden}
  bent:     {op: mod_relu, in: lifted}
  block:    {use: complex_residual, in: bent, width: $hidden, norm: $norm}
  last:     {op: mod_relu, in: block}
  spectrum: {op: complex_linear, in: last, width: $bins}

  # The mean squared error of the real parts, plus that of the imaginary parts.
  error: {op: subtract, in: [spectrum, target]}
  loss:  {op: total, in: {op: mean, in: {op: multiply, in: [error, error]}}}
outputs: {spectrum: spectrum, loss: loss}
