# Fit a calibration to three short runs. These are from Hugging Face's Ultra-Scale Playbook: a 3B model on one node.
kind: calibrate_training
name: one-node
scenario:
  workload:
    kind: training
    model: {layers: 28, hidden: 3072, ffn: 8192, heads: 32, vocab: 131072, gated_mlp: true, tied_embeddings: true}
    seq_len: 4096
    global_batch: 256
    runtime: {framework: nanotron, year: 2024}
  cluster: {accelerator: h100-sxm, gpus: 8}
runs:
  - {label: data parallel, step_time_s: 8.02, reserved_bytes: 54.5e+9}
  - {label: tp 2, set: {workload.parallel.tp: 2}, step_time_s: 9.45, reserved_bytes: 29.3e+9}
  - {label: pp 4, set: {workload.parallel.pp: 4}, step_time_s: 8.51, reserved_bytes: 38.8e+9}
