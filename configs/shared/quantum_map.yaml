version: 1
doc: The settings of a quantum feature map, which reach every quantum_map node of the graph that includes them.

params:
  map:         {type: string, default: zz, choices: [angle, ry, ryrz, z, zz, iqp], doc: The feature map}
  scale:       {type: float, default: 1, doc: What turns a feature into an angle}
  reps:        {type: int, default: 2, min: 1, max: 1000, doc: "Repetitions of z, zz and iqp"}
  pairs:       {type: strings, default: full, doc: "The qubits that zz and iqp couple: full, linear, or a list such as 0-1,2-3"}
  axis:        {type: string, default: y, choices: [x, y, z], doc: The axis of the map angle}
  layers:      {type: int, optional: true, min: 0, max: 1000, doc: "Entangling layers of angle and ryrz; by default one for each row of weights, or none"}
  entangler:   {type: string, default: basic, choices: [basic, strong], doc: The kind of layer}
  reupload:    {type: bool, default: false, doc: Embed the features before every layer}
  weights:     {type: path, optional: true, doc: "A table or .npy with a row of weights for each layer; by default they are drawn"}
  seed:        {type: int, default: 0, min: 0, doc: Of what is drawn at random}
  precision:   {type: string, default: fp64, choices: [fp32, fp64], doc: Amplitudes are complex64 or complex128}
  closed_form: {type: bool, default: true, doc: Use no state vectors where no qubits are entangled}
  cache:       {type: path, optional: true, doc: A directory in which Gram matrices are kept and found again}

defaults:
  map: $map
  scale: $scale
  reps: $reps
  pairs: $pairs
  axis: $axis
  layers: $layers
  entangler: $entangler
  reupload: $reupload
  seed: $seed
  precision: $precision
  closed_form: $closed_form
  cache: $cache
