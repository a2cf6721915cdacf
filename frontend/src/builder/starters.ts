/** What a new scenario starts from. */
import { type Doc, valueAt } from "../lib/document";

export const STARTERS = {
  training: {
    workload: {
      kind: "training",
      model: "llama3-70b",
      seq_len: 8192,
      global_batch: 1024,
      micro_batch: 1,
      parallel: { tp: 8, pp: 4 },
    },
    cluster: { accelerator: "h100-sxm", gpus: 512, nic_gbps: 400 },
    budget: { tokens: 15e12, gpu_hour_price: 2.5 },
  },
  collective: {
    workload: { kind: "collective", op: "all_reduce", bytes: 2 ** 30 },
    cluster: { accelerator: "h100-sxm", gpus: 64 },
  },
  transfer: {
    workload: { kind: "transfer", direction: "to_device", tensor: { shape: [8192, 8192], dtype: "bfloat16" } },
    cluster: { accelerator: "wormhole", gpus: 1 },
  },
} satisfies Record<string, Doc>;

export const namesFile = (document: Doc, path: string) =>
  (valueAt(document, `${path}.upload`) ?? valueAt(document, `${path}.file`)) != null;
