"""REINFORCE at the paper's settings as one would write it in PyTorch, with our scorer."""

import time

import torch
from torch import nn

from bfkit import bf

BATCH, LENGTH, UNITS = 64, 100, 35


def speed(updates, fused):
    """Programs a second. `fused` samples with no graph, then reads the batch in one LSTM call."""
    torch.set_num_threads(1)
    embed, lstm, head = nn.Embedding(9, 10), nn.LSTM(10, UNITS, 2), nn.Linear(UNITS, 8, bias=False)
    cells = nn.LSTMCell(10, UNITS), nn.LSTMCell(UNITS, UNITS)
    for layer, cell in enumerate(cells):
        for name, _ in list(cell.named_parameters()):
            setattr(cell, name, getattr(lstm, f"{name}_l{layer}"))
    weights = [*embed.parameters(), *lstm.parameters(), *head.parameters()]
    optimizer, baseline = torch.optim.RMSprop(weights, 1e-4), 0.0
    start = time.perf_counter()
    for _ in range(updates):
        tokens, logits, states = [torch.zeros(BATCH, dtype=torch.long)], [], [None, None]
        with torch.set_grad_enabled(not fused):
            for _ in range(LENGTH):
                states[0] = cells[0](embed(tokens[-1]), states[0])
                states[1] = cells[1](states[0][0], states[1])
                logits.append(head(states[1][0]))
                tokens.append(1 + torch.multinomial(logits[-1].softmax(-1), 1)[:, 0])
        tokens = torch.stack(tokens)
        log_probs = (
            head(lstm(embed(tokens[:-1]))[0]) if fused else torch.stack(logits)
        ).log_softmax(-1)
        rewards = torch.from_numpy(bf.score_batch(tokens[1:].T.numpy(), "reverse")).float()
        chosen = log_probs.gather(-1, tokens[1:, :, None] - 1)[..., 0]
        loss = 0.05 * (log_probs.exp() * log_probs).sum() - (chosen * (rewards - baseline)).sum()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 50)
        optimizer.step()
        baseline += (1 - 0.99**BATCH) * (rewards.mean().item() - baseline)
    return updates * BATCH / (time.perf_counter() - start)
