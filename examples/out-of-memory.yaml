# A plan that does not fit: what fills each stage, and the cures ranked by time lost and memory freed.
name: Why does this 8B job run out of memory, and what is the cheapest cure?
workload:
  kind: training
  model: {file: files/config.json}
  seq_len: 8192
  global_batch: 64
  micro_batch: 2
  parallel: {tp: 1, pp: 2, zero: 1}
  runtime: {framework: megatron, precision: bf16}
cluster: {accelerator: h100-sxm, gpus: 16}
