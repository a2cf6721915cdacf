# NIC speed by oversubscription for an expert model, with made-up prices per GPU.
kind: purchase
name: Do 800G NICs or a full spine pay for themselves?
scenario:
  workload:
    kind: training
    model: mixtral-8x7b
    seq_len: 4096
    global_batch: 128
    parallel: {pp: 4, ep: 8}
  cluster: {accelerator: h100-sxm, gpus: 32, nic_gbps: 400, wiring: tor, gpus_per_leaf: 8}
rows: {field: cluster.nic_gbps, values: [400, 800], prices: [2500, 4200]}
columns: {field: cluster.oversubscription, values: [1, 4], prices: [1200, 300]}
gpu_hour_price: 1.8
