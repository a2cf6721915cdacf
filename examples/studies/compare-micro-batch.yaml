# One change to a plan, with its effect on time and memory by part.
kind: compare
name: What does doubling the micro-batch do?
baseline:
  workload: &job
    kind: training
    model: llama3-70b
    seq_len: 8192
    global_batch: 1024
    micro_batch: 1
    parallel: {tp: 8, pp: 4, vpp: 5}
  cluster: &cluster {accelerator: h100-sxm, gpus: 512}
scenario:
  workload: {<<: *job, micro_batch: 2}
  cluster: *cluster
