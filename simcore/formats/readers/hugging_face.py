"""A Hugging Face config.json. Only architectures whose parameters we can count exactly are taken."""

import re
from dataclasses import dataclass, field
from typing import Any

from simcore.formats.format import Format, Head, Parsed
from simcore.formats.text import parse_document, read_text
from simcore.spec.base import parse
from simcore.spec.errors import InputError, quoted
from simcore.spec.files import Source
from simcore.spec.findings import Finding
from simcore.spec.training import ModelShape
from simcore.workloads.training.model import Model

_TELLING_KEYS = re.compile(r"""["']?(model_type|architectures|num_hidden_layers|hidden_size|n_layer)["']?\s*:""")


@dataclass(frozen=True)
class _Family:
    """What follows from the model type, since no key says it."""

    shape: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    """For keys that a file may leave out."""
    attention_bias: str | None = "attention"
    """What the key of that name turns on; None where the architecture has no such key."""
    windowed: bool = False


_GPT = {"gated_mlp": False, "biases": "all", "norm": "layer"}
_TIED = {"tie_word_embeddings": True}
_GEMMA = _TIED | {"head_dim": 256}
_FAMILIES = {
    "llama": _Family(),
    "granite": _Family(),
    "olmo2": _Family({"qk_norm": "full"}),
    "olmoe": _Family({"qk_norm": "full"}),
    "mistral": _Family(defaults={"sliding_window": 4096, "num_key_value_heads": 8}, attention_bias=None, windowed=True),
    "mixtral": _Family(defaults={"num_key_value_heads": 8}, attention_bias=None, windowed=True),
    "phi3": _Family(attention_bias=None, windowed=True),
    "qwen2": _Family({"biases": "qkv"}, attention_bias=None),
    "qwen2_moe": _Family({"biases": "qkv"}, attention_bias=None),
    "qwen3": _Family({"qk_norm": "head"}, {"head_dim": 128}),
    "qwen3_moe": _Family({"qk_norm": "head"}),
    "gemma": _Family(defaults=_GEMMA),
    "gemma2": _Family(
        {"norms_per_layer": 4}, _GEMMA | {"sliding_window": 4096, "sliding_window_pattern": 2}, windowed=True
    ),
    "gemma3_text": _Family(
        {"norms_per_layer": 4, "qk_norm": "head"},
        _GEMMA | {"sliding_window": 4096, "sliding_window_pattern": 6, "vocab_size": 262_208},
        windowed=True,
    ),
    "deepseek": _Family(),
    "deepseek_v2": _Family(),
    "deepseek_v3": _Family(),
    "kimi_k2": _Family(),
    "gpt2": _Family(_GPT, _TIED | {"n_positions": 1024}, attention_bias=None),
    "gpt_neox": _Family(_GPT, attention_bias=None),
}


class _Config:
    """The file's keys, with refusals that name the line."""

    def __init__(self, keys: dict[str, Any], text: str, name: str) -> None:
        self.keys, self._text, self._name = keys, text, name

    def refuse(self, key: str, message: str, code: str = "invalid-value") -> InputError:
        found = re.search(rf"""["']?\b{re.escape(key)}["']?\s*:""", self._text)
        line = self._text.count("\n", 0, found.start()) + 1 if found else None
        return InputError(code, message, file=self._name, line=line, field=key)

    def optional(self, *names: str, least: int = 1) -> int | None:
        for name in names:
            if (value := self.keys.get(name)) is not None:
                value = float(value) if isinstance(value, str) and value.strip().isdecimal() else value
                number = isinstance(value, int | float) and not isinstance(value, bool)
                if not (number and least <= value <= 2**40 and value == int(value)):
                    raise self.refuse(name, f"found {quoted(value)}; expected a whole number of at least {least}")
                return int(value)
        return None

    def count(self, *names: str) -> int:
        if (value := self.optional(*names)) is None:
            raise self.refuse(names[0], f"'{names[0]}' is missing; the model's size cannot be counted without it")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.keys.get(name)
        if not isinstance(value, bool | None):
            raise self.refuse(name, f"found {quoted(value)}; expected true or false")
        return default if value is None else value


def _recognises(head: Head) -> bool:
    return _TELLING_KEYS.search(head.text) is not None


def _read(source: Source) -> Parsed:
    text = read_text(source)
    document = parse_document(text, source.name)
    if not isinstance(document, dict):
        raise InputError("bad-file", "found no mapping; expected a config.json's keys", file=source.name)
    nested = document.get("text_config")
    config = _Config(dict(nested) if isinstance(nested, dict) else document, text, source.name)
    model_type = _model_type(config)
    family = _FAMILIES[model_type]
    config.keys = family.defaults | config.keys
    try:
        model = Model.of(parse(ModelShape, _shape(config, model_type, family)), model_type)
    except InputError as error:
        info = error.info
        if info.file:
            raise
        raise InputError(info.code, info.message, file=source.name, field=info.field) from None
    summary: dict[str, Any] = {"model_type": model_type, "parameters": model.parameters}
    summary |= {"active_parameters": model.active_parameters, **model.shape.model_dump(exclude_defaults=True)}
    return Parsed(model, summary, _findings(config, isinstance(nested, dict)))


def _model_type(config: _Config) -> str:
    found = config.keys.get("model_type")
    model_type = found.strip().lower() if isinstance(found, str) else None
    if model_type not in _FAMILIES or model_type is None:
        what = "no model_type" if found is None else f"model_type {quoted(found)}, whose parameters we cannot count"
        message = f"found {what}; expected one of {', '.join(_FAMILIES)}, or the shape itself under workload.model"
        raise config.refuse("model_type", message, "unsupported-architecture")
    if config.flag("add_cross_attention") or (model_type == "gpt_neox" and not config.flag("attention_bias", True)):
        key = "add_cross_attention" if config.flag("add_cross_attention") else "attention_bias"
        raise config.refuse(key, f"we cannot count a {model_type} with this {key}", "unsupported-architecture")
    return model_type


def _shape(config: _Config, model_type: str, family: _Family) -> dict[str, Any]:
    gpt2 = model_type == "gpt2"
    hidden, layers = config.count("hidden_size", "n_embd"), config.count("num_hidden_layers", "n_layer")
    attention = family.attention_bias if config.flag("attention_bias") else None
    mlp = model_type in ("llama", "granite") and config.flag("mlp_bias")
    shape = {
        "layers": layers,
        "hidden": hidden,
        "ffn": (config.optional("n_inner") or 4 * hidden) if gpt2 else config.count("intermediate_size"),
        "heads": config.count("num_attention_heads", "n_head"),
        "kv_heads": config.optional("num_key_value_heads"),
        "head_dim": config.optional("head_dim"),
        "vocab": config.count("vocab_size"),
        "gated_mlp": True,
        "tied_embeddings": config.flag("tie_word_embeddings"),
        "biases": "all" if attention and mlp else "mlp" if mlp else attention or "none",
        "learned_positions": config.count("n_positions") if gpt2 else 0,
        **family.shape,
        **_window(config, family, layers),
    }
    if experts := _experts(config, model_type):
        shape["moe"] = experts
    if model_type in ("deepseek_v2", "deepseek_v3", "kimi_k2"):
        parts = "kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"
        shape["mla"] = {"q_lora_rank": config.optional("q_lora_rank", least=0)} | {p: config.count(p) for p in parts}
    return shape


def _window(config: _Config, family: _Family, layers: int) -> dict[str, Any]:
    """Qwen's windows start at max_window_layers; we take a share of windowed layers, which is all that time needs."""
    if not (family.windowed or config.flag("use_sliding_window")):
        return {}
    window, kinds = config.optional("sliding_window", least=0), config.keys.get("layer_types")
    if isinstance(kinds, list):
        full = kinds.count("full_attention")
    elif family.windowed:
        full = layers // (config.optional("sliding_window_pattern") or layers + 1)
    else:
        full = config.optional("max_window_layers", least=0) or 0
    if not window or full >= layers:
        return {}
    return {"sliding_window": window, "full_attention_every": layers // full if full else None}


def _experts(config: _Config, model_type: str) -> dict[str, Any] | None:
    if model_type in ("mixtral", "olmoe"):
        experts = config.count("num_local_experts", "num_experts")
        top_k, width = config.count("num_experts_per_tok"), config.count("intermediate_size")
        return {"experts": experts, "top_k": top_k, "expert_ffn": width}
    qwen = model_type in ("qwen2_moe", "qwen3_moe")
    if not qwen and not (model_type.startswith(("deepseek", "kimi")) and config.optional("n_routed_experts")):
        return None
    width = config.count("moe_intermediate_size")
    moe = {"top_k": config.count("num_experts_per_tok"), "expert_ffn": width}
    if not qwen:
        if (config.optional("moe_layer_freq") or 1) > 1:
            raise config.refuse("moe_layer_freq", "we can count only a moe_layer_freq of 1", "unsupported-architecture")
        return moe | {
            "experts": config.count("n_routed_experts"),
            "shared_expert_ffn": width * (config.optional("n_shared_experts", least=0) or 0),
            "dense_layers": config.optional("first_k_dense_replace", least=0) or 0,
        }
    dense = config.keys.get("mlp_only_layers") or []
    if not isinstance(dense, list) or dense != list(range(len(dense))):
        message = f"found {quoted(dense)}; we can count dense layers only where they lead the model"
        raise config.refuse("mlp_only_layers", message, "unsupported-architecture")
    shared = config.count("shared_expert_intermediate_size") if model_type == "qwen2_moe" else 0
    return moe | {
        "experts": config.count("num_experts", "num_local_experts"),
        "shared_expert_ffn": shared,
        "shared_expert_gate": shared > 0,
        "dense_layers": len(dense),
        "every": config.optional("decoder_sparse_step") or 1,
    }


def _findings(config: _Config, nested: bool) -> tuple[Finding, ...]:
    found = []
    if nested:
        message = "Only the language model, under text_config, is counted; any vision or audio tower is not assessed."
        found.append(Finding(code="not-assessed", severity="warning", message=message))
    if config.optional("num_nextn_predict_layers", least=0):
        message = "Multi-token prediction (num_nextn_predict_layers) is not assessed; the model card omits it too."
        found.append(Finding(code="not-assessed", severity="info", message=message))
    for key in ("attention_dropout", "attn_pdrop", "resid_pdrop", "hidden_dropout"):
        if isinstance(value := config.keys.get(key), float) and value > 0:
            message = f"The file's {key} of {value:g} is not used: runtime.dropout and attention_dropout set dropout."
            found.append(Finding(code="unused-field", severity="info", message=message))
    return tuple(found)


FORMAT = Format("hugging-face-config", "a Hugging Face config.json", "model", _recognises, _read)
