version: 1
doc: The settings of a choice of features, which reach every feature_set node of the graph that includes them.

params:
  set:         {type: strings, default: efficient, doc: "minimal, efficient, comprehensive or greenhouse; or calculators, or names in which * is any text"}
  columns:     {type: strings, optional: true, doc: The sensors; by default all other columns}
  exclude:     {type: strings, optional: true, doc: Columns that are no sensors}
  plain_names: {type: bool, default: false, doc: "Name features with letters, digits and _ only, as LightGBM needs"}
  batch_mb:    {type: float, default: 160, min: 0, doc: The most megabytes for a batch's rows and features}

  temperature:  {type: string, optional: true, doc: "For greenhouse: the column of air temperature in degrees Celsius; by default air_temp_c"}
  humidity:     {type: string, optional: true, doc: "Relative humidity in percent; by default relative_humidity_percent"}
  par:          {type: string, optional: true, doc: "Light in umol/m2/s; by default light_intensity_umol"}
  co2:          {type: string, optional: true, doc: "CO2 in ppm; by default co2_measured_ppm"}
  pipe:         {type: string, optional: true, doc: "The heating pipe's temperature; by default pipe_temp_1_c"}
  actuators:    {type: strings, optional: true, doc: "Positions to compare in pairs; by default vent_pos_*_percent and curtain_*_percent"}
  rolling:      {type: strings, default: [1min, 5min, 15min, 1h], doc: The widths of the rolling windows}
  max_gap:      {type: float, default: 900, min: 0, doc: The most seconds that a row holds for}
  growing_base: {type: float, default: 10, doc: The temperature at which growth starts}
  growing_cap:  {type: float, default: 30, doc: The temperature past which growth is no faster}
  heating_base: {type: float, default: 18, doc: Heating degree hours count below this}
  cooling_base: {type: float, default: 24, doc: Cooling degree hours count above this}
  least_move:   {type: float, default: 1, min: 0, doc: An actuator moves if it changes by more than this}

defaults:
  set: $set
  columns: $columns
  exclude: $exclude
  plain_names: $plain_names
  batch_mb: $batch_mb
  temperature: $temperature
  humidity: $humidity
  par: $par
  co2: $co2
  pipe: $pipe
  actuators: $actuators
  rolling: $rolling
  max_gap: $max_gap
  growing_base: $growing_base
  growing_cap: $growing_cap
  heating_base: $heating_base
  cooling_base: $cooling_base
  least_move: $least_move
