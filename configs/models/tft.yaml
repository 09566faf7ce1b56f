version: 1
doc: |
  The Temporal Fusion Transformer of Lim, Arik, Loeff and Pfister (arXiv:1912.09363).
  With no static input there are no contexts, and with no known input the decoder reads zeros.

params:
  hidden:    {type: int, min: 1, doc: The width of every layer}
  heads:     {type: int, min: 1, doc: Attention heads}
  horizon:   {type: int, min: 1, doc: Steps to forecast}
  dropout:   {type: float, default: 0.1, min: 0, max: 0.99, doc: The dropout rate}
  quantiles: {type: floats, default: [0.1, 0.5, 0.9], doc: The quantiles to forecast}
  seasonal_lags: {type: int, default: 0, min: 0, doc: The most past seasons to blend into the forecast; the paper has none}
  quantize:  {type: string, default: none, doc: "A low-bit rule for the matrices, such as int4 or ternary"}

# static is [batch, variable]. observed, known_past, known_future, target and weight are [batch, time, variable].
# valid is [batch, time], and is 0 where a short history was padded.
inputs:
  required: [observed]
  optional: [static, known_past, known_future, valid, target, weight]

# The embeddings and the last layers are small and sensitive, so they are never quantised.
defaults: {width: $hidden, dropout: $dropout, quantiles: $quantiles, quantize: $quantize}

nodes:
  e_static: {op: embed, in: static, quantize: none}
  e_seen:   {op: embed, in: observed, quantize: none}
  e_past:   {op: embed, in: known_past, quantize: none}
  e_future: {op: embed, in: known_future, share: e_past, quantize: none}

  # Static inputs condition the selection, the enrichment and the encoder's first state.
  z:        {op: variable_selection, in: e_static}
  context:  {op: grn, in: z, each: [select, enrich, h, c]}

  past:     {op: variable_selection, in: {x: [e_seen, e_past], context: context.select}}
  future:
    op: variable_selection
    in: {x: e_future, context: context.select}
    else: {op: zeros, shape: [batch, $horizon, $hidden]}

  encoder:  {op: lstm, in: {x: past, h: context.h, c: context.c, mask: valid}}
  decoder:  {op: lstm, in: {x: future, h: encoder.h, c: encoder.c}}
  selected: {op: concat, in: [past, future], axis: time}
  phi:      {op: gate_norm, in: {x: {op: concat, in: [encoder, decoder], axis: time}, skip: selected}}
  theta:    {op: grn, in: {x: phi, context: context.enrich}}

  # Only future steps reach the loss, so everything from here on has `horizon` rows.
  query:    {op: slice, in: theta, axis: time, last: $horizon}
  attend:   {op: attention, in: {query: query, memory: theta, mask: valid}, heads: $heads, causal: true, shared_value: true}
  delta:    {op: gate_norm, in: {x: attend, skip: query}}
  mixed:    {op: grn, in: delta}
  psi:      {op: gate_norm, in: {x: mixed, skip: {op: slice, in: phi, axis: time, last: $horizon}}, dropout: 0}
  head:     {op: quantile_head, in: {x: psi, like: observed}, quantize: none}
  seasonal:
    op: seasonal_blend
    in: {forecast: head, x: psi, past: observed, mask: valid, attention: attend.weights}
    lags: $seasonal_lags
    quantize: none
  loss:     {op: quantile_loss, in: {forecast: seasonal, target: target, weight: weight}}

outputs:
  forecast: seasonal
  loss: loss.sum
  count: loss.count
  attention: seasonal.attention
  static: z.weights
  past: past.weights
  future: future.weights
