# A plan to start from: compare, check, sweep and search all take this file.
name: How long is a step of Llama 70B on 512 H100s?
workload:
  kind: training
  model: llama3-70b
  seq_len: 8192
  global_batch: 1024
  micro_batch: 1
  parallel: {tp: 8, pp: 4, vpp: 5, zero: 1, sequence_parallel: true}
  runtime: {framework: megatron, precision: bf16}
cluster: {accelerator: h100-sxm, gpus: 512, nic_gbps: 400}
