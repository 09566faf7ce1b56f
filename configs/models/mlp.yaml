version: 1
doc: A classifier with two hidden layers.

params:
  hidden:   {type: int, min: 1, doc: The width of the hidden layers}
  classes:  {type: int, min: 2, doc: The number of classes}
  dropout:  {type: float, default: 0, min: 0, max: 0.99, doc: The dropout rate after each hidden layer}
  quantize: {type: string, default: none, doc: "A low-bit rule for all three matrices, such as int4 or ternary"}

# x is [batch, input]. label is [batch, class], with a 1 for the true class.
inputs: {required: [x], optional: [label]}

defaults: {width: $hidden, dropout: $dropout, quantize: $quantize}

nodes:
  first:  {op: linear, in: x}
  second: {op: linear, in: {op: dropout, in: {op: relu, in: first}}}
  logits: {op: linear, in: {op: dropout, in: {op: relu, in: second}}, width: $classes, narrow: false}
  loss:   {op: cross_entropy, in: [logits, label]}

outputs: {logits: logits, loss: loss}
