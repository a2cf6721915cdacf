# Llama 3 405B on 16,384 H100s, with jitter, failures and checkpoints over a 15-trillion-token run.
name: How often should 16,384 GPUs checkpoint?
workload:
  kind: training
  model: llama3-405b
  seq_len: 8192
  global_batch: 2048
  micro_batch: 1
  parallel: {tp: 8, cp: 2, pp: 16, vpp: 8, zero: 1, sequence_parallel: true, embedding_slots: true}
  runtime: {framework: megatron, precision: bf16}
cluster: {accelerator: h100-sxm, gpus: 16384, nic_gbps: 400}
faults: {jitter: 0.02, trials: 20}
reliability: {interruptions_per_week: 54, save_s: 30, restart_s: 600}
budget: {tokens: 15e12, gpu_hour_price: 2}
