"""A training workload: model, parallel plan and runtime."""

from typing import Literal

from simcore.spec.base import Count, Index, Input, Label, NonNegative, Positive
from simcore.spec.files import FileRef

Schedule = Literal["gpipe", "1f1b", "interleaved", "zero_bubble", "dualpipe"]


class Experts(Input):
    experts: Count
    top_k: Count
    expert_ffn: Count
    shared_expert_ffn: Index = 0
    dense_layers: Index = 0


class LatentAttention(Input):
    q_lora_rank: Index | None = None
    kv_lora_rank: Count
    qk_nope_head_dim: Count
    qk_rope_head_dim: Count
    v_head_dim: Count


class ModelShape(Input):
    layers: Count
    hidden: Count
    ffn: Count
    heads: Count
    kv_heads: Count | None = None
    head_dim: Count | None = None
    vocab: Count
    gated_mlp: bool = False
    tied_embeddings: bool = False
    moe: Experts | None = None
    mla: LatentAttention | None = None


class Parallel(Input):
    tp: Count | None = None
    pp: Count | None = None
    vpp: Count | None = None
    cp: Count | None = None
    ep: Count | None = None
    etp: Count | None = None
    zero: Literal[0, 1, 2, 3] | None = None
    shard_group: Count | None = None
    sequence_parallel: bool | None = None
    schedule: Schedule | None = None
    cp_mode: Literal["ring", "all_to_all", "all_gather"] | None = None
    embedding_slots: bool | None = None


class Runtime(Input):
    framework: Literal["megatron", "nemo", "deepspeed", "fsdp", "torchtitan", "nanotron"] | None = None
    year: Count | None = None
    precision: Literal["fp16", "bf16", "fp8"] | None = None
    recompute: Literal["none", "selective", "full"] | None = None
    flash_attention: bool | None = None
    compiled: bool | None = None
    overlap_tp: bool | None = None
    overlap_dp: bool | None = None
    grad_dtype: Literal["fp32", "bf16"] | None = None


class TrainingFields(Input):
    """What describes a training job. Beside a launch configuration, these supply or override its values."""

    model: Label | FileRef | ModelShape | None = None
    seq_len: Count | None = None
    global_batch: Count | None = None
    micro_batch: Count | None = None
    parallel: Parallel | None = None
    runtime: Runtime | None = None


class TrainingWorkload(TrainingFields):
    kind: Literal["training"]


class Budget(Input):
    """The whole run, for days and cost to finish."""

    tokens: Positive | None = None
    gpu_hour_price: NonNegative | None = None
