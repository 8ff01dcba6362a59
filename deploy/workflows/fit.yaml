# yaml-language-server: $schema=job.schema.json
# Fits A·x ≈ b, and gives the residual b − A·x too.
inputs:
  a: A.npy
  b: b.npy
steps:
  - least_squares: {a: a, b: b}
    as: x
  - multiply: {a: a, b: x, alpha: -1, c: b, beta: 1}
    as: residual
outputs:
  x: x.npy
  residual: residual.npy
