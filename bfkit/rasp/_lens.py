"""The same weights in TransformerLens's own architecture. Importing this needs that library."""

import math

import numpy as np
import torch
from transformer_lens import TransformerBridgeConfig
from transformer_lens.model_bridge import TransformerBridge


def _fill(parameter: torch.Tensor, array: np.ndarray) -> None:
    """The array goes in the parameter's first corner, and the rest stays zero."""
    parameter[tuple(map(slice, array.shape))] = torch.tensor(array)


def bridge(w: dict[str, np.ndarray], blocks: int, causal: bool) -> TransformerBridge:
    """All its blocks have one shape, so each of ours is filled up with zeros."""

    def largest(name: str, axis: int) -> int:
        return max([1, *(w[f"{i}.{name}"].shape[axis] for i in range(blocks))])

    width, heads, units = w["embed"].shape[1], largest("q", 0), largest("b1", 0)
    # It divides scores by the root of a head's size. A power of two is undone without rounding.
    root = 2 ** math.ceil(math.log2(max(largest("q", 2), largest("v", 2))) / 2)
    size, dtype = root**2, torch.from_numpy(w["embed"][:0].copy()).dtype
    config = TransformerBridgeConfig(
        d_model=width,
        d_head=size,
        n_heads=heads,
        d_mlp=units,
        n_layers=max(blocks, 1),
        n_ctx=len(w["position"]),
        d_vocab=len(w["embed"]),
        d_vocab_out=w["unembed"].shape[1],
        act_fn="relu",
        normalization_type=None,
        attention_dir="causal" if causal else "bidirectional",
        dtype=dtype,
        seed=0,  # so that the weights which we overwrite draw nothing from the caller's generator
    )
    model = TransformerBridge.boot_native(config, device="cpu", dtype=dtype)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.zero_()
        _fill(model.embed.weight, w["embed"])
        _fill(model.pos_embed.weight, w["position"])
        _fill(model.unembed.weight, w["unembed"].T)
        for i in range(blocks):
            attention, mlp = model.blocks[i].attn, model.blocks[i].mlp
            for name, factor in (("q", root), ("k", 1), ("v", 1)):
                by_head = getattr(attention, name).weight.view(heads, size, width)
                _fill(by_head.mT, w[f"{i}.{name}"] * factor)
            _fill(attention.o.weight.T.view(heads, size, width), w[f"{i}.o"])
            for layer, number in ((getattr(mlp, "in"), 1), (mlp.out, 2)):
                _fill(layer.weight.T, w[f"{i}.w{number}"])
                _fill(layer.bias, w[f"{i}.b{number}"])
    return model.eval()
