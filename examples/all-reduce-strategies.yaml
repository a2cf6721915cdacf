# Time and peak memory of three all-reduce strategies for a 512 MiB tensor on 32 Wormhole chips.
name: Which all-reduce fits on a Galaxy?
workload:
  kind: collective
  op: all_reduce
  tensor: {shape: [1, 1, 32768, 8192], dtype: bfloat16, layout: tile}
  strategy: best_fit
cluster: {accelerator: galaxy, gpus: 32}
