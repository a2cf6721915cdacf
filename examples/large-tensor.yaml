# Bloom's logits in row-major layout under the 2023 runtime: the result says why they abort, and what passes.
name: Why can this tensor not be moved to the device?
workload:
  kind: transfer
  direction: to_device
  tensor: {shape: [1, 1, 42, 250880], dtype: bfloat16, layout: row_major}
  dispatch: "2023"
cluster: {accelerator: wormhole, gpus: 1}
