# A dense model under a full plan: step time, throughput, memory by stage, and the days and cost of a whole run.
name: How fast does Llama 3 70B train on 512 H100s?
workload:
  kind: training
  model: llama3-70b
  seq_len: 8192
  global_batch: 1024
  micro_batch: 1
  parallel: {tp: 8, pp: 4, vpp: 5, zero: 1, sequence_parallel: true}
  runtime: {framework: megatron, precision: bf16}
cluster: {accelerator: h100-sxm, gpus: 512, nic_gbps: 400}
budget: {tokens: 2.0e+12, gpu_hour_price: 2.5}
