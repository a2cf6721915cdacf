# Compute, memory bandwidth, NVLink, NICs and spine, doubled one at a time.
kind: sensitivity
name: Which resource would speed up Llama 70B the most?
scenario:
  workload:
    kind: training
    model: llama3-70b
    seq_len: 8192
    global_batch: 1024
    parallel: {tp: 8, pp: 4, vpp: 5}
  cluster: {accelerator: h100-sxm, gpus: 512, nic_gbps: 400}
