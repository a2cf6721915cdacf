# Every plan that Megatron can run at a fixed global batch, ranked by step time.
kind: search
name: Which plan trains Llama 70B fastest on 512 H100s?
scenario:
  workload:
    kind: training
    model: llama3-70b
    seq_len: 8192
    global_batch: 1024
    runtime: {framework: megatron, precision: bf16}
  cluster: {accelerator: h100-sxm, gpus: 512, nic_gbps: 400}
  budget: {tokens: 15e12}
