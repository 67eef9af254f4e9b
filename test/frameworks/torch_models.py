"""Small models, each as PyTorch runs it and as a file that shardlens reads."""

import json

import torch
import transformers
from torch import nn
from torch.nn import functional as F

from common import SAMPLES

BATCH, SEQUENCE, WIDTH, VOCABULARY = 8, 32, 64, 256


class Config:
    """A language model of transformers, which shardlens reads from its config.json."""

    sizes = {"batch": BATCH, "sequence": SEQUENCE}

    def __init__(self, model_type, **more):
        self.fields = {
            "model_type": model_type, "dtype": "float32", "vocab_size": VOCABULARY,
            "hidden_size": WIDTH, "intermediate_size": 128, "num_hidden_layers": 2,
            "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 8,
            "max_position_embeddings": SEQUENCE, "tie_word_embeddings": False,
            "pad_token_id": None, "bos_token_id": None, "eos_token_id": None, **more}

    def build(self):
        config = transformers.AutoConfig.for_model(**self.fields, use_cache=False)
        return transformers.AutoModelForCausalLM.from_config(config).train()

    def inputs(self):
        return {name: torch.randint(VOCABULARY, (BATCH, SEQUENCE))
                for name in ("input_ids", "labels")}

    def loss(self, model, inputs):
        return model(**inputs).loss

    def save(self, folder):
        (folder / "config.json").write_text(json.dumps(self.fields))
        return folder / "config.json"


class ExportedConfig(Config):
    sizes = {}

    def save(self, folder):
        torch.export.save(torch.export.export(self.build(), (), self.inputs()), folder / "m.pt2")
        return folder / "m.pt2"


class Block(nn.Module):
    """It has its count of heads built in, so it would go wrong on local shards."""

    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        h = self.norm1(x)
        heads = [each(h).view(*h.shape[:2], 8, -1).transpose(1, 2)
                 for each in (self.q, self.k, self.v)]
        x = x + self.o(F.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(x.shape))
        return x + self.down(F.gelu(self.up(self.norm2(x))))


class Blocks(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict({str(index): Block() for index in range(4)})

    def forward(self, x):
        for layer in self.layers.values():
            x = layer(x)
        return x


class ExportedBlocks:
    sizes = {}
    build = Blocks

    def inputs(self):
        return {"x": torch.randn(BATCH, SEQUENCE, WIDTH)}

    def loss(self, model, inputs):
        return model(*inputs.values()).square().mean()

    def save(self, folder):
        torch.export.save(torch.export.export(self.build(), (), self.inputs()), folder / "m.pt2")
        return folder / "m.pt2"


class Weight(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape) / shape[0] ** 0.5)

    def forward(self, x):
        return x @ self.weight if self.weight.ndim == 2 else F.rms_norm(x, [WIDTH], self.weight)


class SampleBlock(nn.Module):
    """samples/graphs/llama.json."""

    def __init__(self, tensors):
        super().__init__()
        for name, tensor in tensors.items():
            if tensor.get("parameter"):
                self.add_module(name.removesuffix(".weight"), Weight(*tensor["shape"]))

    def forward(self, x, sin, cos):
        def rotated(heads):
            return heads * cos + torch.cat([-heads[..., 1:], heads[..., :1]], -1) * sin

        h = self.attn_norm(x)
        q, k, v = (each(h).unflatten(2, (-1, 2))
                   for each in (self.q_proj, self.k_proj, self.v_proj))
        mixed = F.scaled_dot_product_attention(
            *(each.transpose(1, 2) for each in (rotated(q), rotated(k), v)), is_causal=True,
            enable_gqa=True)
        x = x + self.o_proj(mixed.transpose(1, 2).flatten(2))
        h = self.mlp_norm(x)
        return x + self.down_proj(F.silu(self.gate_proj(h)) * self.up_proj(h))


class NativeGraph(ExportedBlocks):
    """That sample, with every large size divided by 64."""

    def __init__(self):
        def shrink(digits):
            return int(digits) // 64 if int(digits) >= 128 else int(digits)
        text = (SAMPLES / "graphs/llama.json").read_text("utf-8").replace("bfloat16", "float32")
        self.graph = json.loads(text, parse_int=shrink)

    def build(self):
        return SampleBlock(self.graph["tensors"])

    def inputs(self):
        inputs = {name: torch.randn(self.graph["tensors"][name]["shape"])
                  for name in ("x", "sin", "cos")}
        inputs["x"].requires_grad_()
        return inputs

    def save(self, folder):
        (folder / "graph.json").write_text(json.dumps(self.graph))
        return folder / "graph.json"
