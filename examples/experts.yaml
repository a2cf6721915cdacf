# 256 experts and 61 layers: a proposed split of the stages, and dispatch and combine across NVLink and the NICs.
name: How wide should DeepSeek-V3's expert parallelism be on 2,048 H100?
workload:
  kind: training
  model: deepseek-v3
  seq_len: 4096
  global_batch: 8192
  micro_batch: 1
  parallel: {tp: 1, pp: 16, ep: 64, zero: 1}
  runtime: {framework: nemo, precision: fp8, recompute_layers: 3, overlap_ep: true, dispatch: by_node}
  routing: {most_nodes: 4}
cluster: {accelerator: h100-sxm, gpus: 2048}
