# A reduce-scatter that reads runs of adjacent pages instead of one page at a time, on a 2x4 mesh.
name: What do contiguous reads save a reduce-scatter?
workload:
  kind: collective
  op: reduce_scatter
  tensor: {shape: [1, 1, 2048, 8192], dtype: bfloat4_b, layout: tile, placement: block, shard_shape: [256, 1024]}
  scatter_dim: 3
  workers: 2
  issue_cycles: 124
cluster: {file: files/wormhole-2x4.textproto}
