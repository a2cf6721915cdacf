# Step time over cluster size and NIC speed, at a fixed global batch.
kind: sweep
name: How far does Llama 8B scale at a fixed batch?
base:
  workload:
    kind: training
    model: llama3-8b
    seq_len: 8192
    global_batch: 512
    parallel: {tp: 2}
  cluster: {accelerator: h100-sxm}
axes:
  - {field: cluster.gpus, values: [32, 64, 128, 256, 512, 1024]}
  - {field: cluster.nic_gbps, values: [100, 400]}
