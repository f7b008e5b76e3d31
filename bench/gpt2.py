"""Times GPT-2 small with random weights in PyTorch eager: greedy tokens at batch 1 in float32, as gpt2.lua does.

usage: python bench/gpt2.py    prints "gpt2/token<TAB>microseconds"
"""

import statistics
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 12
PROMPT, TOKENS, RUNS = 16, 200, 5


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention_in, self.attention_out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp_in, self.mlp_out = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.cache = torch.empty(2, 1, HEADS, CONTEXT, WIDTH // HEADS)

    def forward(self, x: Tensor, start: int) -> Tensor:
        count = x.shape[0]
        projected = self.attention_in(self.attention_norm(x)).view(1, count, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        self.cache[:, :, :, start : start + count] = projected[1:]
        keys, values = self.cache[:, :, :, : start + count]
        # Only the prompt has several tokens, and it starts the text.
        mixed = functional.scaled_dot_product_attention(projected[0], keys, values, is_causal=count > 1)
        x = x + self.attention_out(mixed.transpose(1, 2).reshape(count, WIDTH))
        return x + self.mlp_out(functional.gelu(self.mlp_in(self.mlp_norm(x)), approximate="tanh"))


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.final_norm = nn.LayerNorm(WIDTH)

    def forward(self, tokens: list[int], start: int) -> Tensor:
        x = self.embedding(torch.tensor(tokens, device="cuda")) + self.positions.weight[start : start + len(tokens)]
        for layer in self.layers:
            x = layer(x, start)
        return self.embedding.weight @ self.final_norm(x[-1])


@torch.inference_mode()
def run(model: Model) -> float:
    """Seconds per token, after the prompt. Each token comes back to the host, so the device is idle at both ends."""
    token = int(model(list(range(PROMPT)), 0).argmax())
    begun = time.perf_counter()
    for position in range(PROMPT, PROMPT + TOKENS):
        token = int(model([token], position).argmax())
    return (time.perf_counter() - begun) / TOKENS


def main() -> None:
    with torch.device("cuda"):
        model = Model()
    run(model)
    print(f"gpt2/token\t{1e6 * statistics.median(run(model) for _ in range(RUNS)):.2f}")


if __name__ == "__main__":
    main()
