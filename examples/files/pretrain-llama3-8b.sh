#!/bin/bash
# Llama 3 8B on four servers of eight GPUs. Traincast parses this script and never runs it.
#SBATCH --nodes=4
#SBATCH --gpus-per-node=8
set -euo pipefail

export CUDA_DEVICE_MAX_CONNECTIONS=1
RUN_DIR=${1:-/checkpoints/llama3-8b}
GPUS_PER_NODE=8
WORLD_SIZE=$((GPUS_PER_NODE * SLURM_NNODES))
TP=${TP:-2}
MICRO_BATCH=1
GLOBAL_BATCH=$((WORLD_SIZE / TP * MICRO_BATCH * 16))

LAUNCHER_ARGS=(
    --nnodes "$SLURM_NNODES"
    --nproc_per_node "$GPUS_PER_NODE"
    --rdzv_endpoint "$(scontrol show hostnames | head -n 1):29500"
)

MODEL_ARGS=(
    --num-layers 32
    --hidden-size 4096
    --ffn-hidden-size 14336
    --num-attention-heads 32
    --group-query-attention --num-query-groups 8  # four query heads share a key head
    --vocab-size 128256
    --swiglu --normalization RMSNorm --disable-bias-linear
    --position-embedding-type rope --max-position-embeddings 8192
    --untie-embeddings-and-output-weights
    --hidden-dropout 0.0 --attention-dropout 0.0
)

PARALLEL_ARGS=(--tensor-model-parallel-size "$TP" --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather)
if [ "$TP" -gt 1 ]; then
    PARALLEL_ARGS+=(--sequence-parallel)
fi

srun torchrun "${LAUNCHER_ARGS[@]}" pretrain_gpt.py \
    "${MODEL_ARGS[@]}" \
    "${PARALLEL_ARGS[@]}" \
    --seq-length 8192 \
    --micro-batch-size "$MICRO_BATCH" \
    --global-batch-size "$GLOBAL_BATCH" \
    --bf16 --lr 3e-4 --train-iters 100000 \
    --save "$RUN_DIR" --data-path /data/corpus 2>&1 | tee "$RUN_DIR/train.log"
