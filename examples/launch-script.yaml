# A Megatron launch script as the workload: the model, the plan and the GPU count all come from it.
name: How fast is the job that this script launches?
workload: {file: files/pretrain-llama3-8b.sh}
cluster: {accelerator: h100-sxm}
