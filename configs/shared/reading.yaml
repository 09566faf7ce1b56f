version: 1
doc: The settings of every graph that reads a table.

params:
  separator:      {type: string, optional: true, doc: "The field separator, or tab; detected by default"}
  decimal:        {type: string, optional: true, choices: [".", ","], doc: The decimal mark; detected by default}
  encoding:       {type: string, optional: true, doc: The text encoding; detected by default}
  date_order:     {type: string, optional: true, choices: [ymd, dmy, mdy], doc: For dates such as 01/02/2024; detected by default}
  header_rows:    {type: int, optional: true, min: 1, doc: "The row of names and any rows under it, such as units"}
  missing_values: {type: strings, optional: true, doc: More texts that mean a missing value}

defaults:
  separator: $separator
  decimal: $decimal
  encoding: $encoding
  date_order: $date_order
  header_rows: $header_rows
  missing_values: $missing_values
