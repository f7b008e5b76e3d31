"""PyTorch's side of all_reduce.lua."""

import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

ROUNDS, CALLS, TURNS = 3, 3, os.environ.get("TURNS")


def announce(name: str) -> None:
    if TURNS and dist.get_rank() == 0:
        Path(TURNS, name).touch()


def wait_for(name: str) -> None:
    while TURNS and not Path(TURNS, name).exists():
        time.sleep(0.002)


torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", os.environ["RANK"])) % torch.cuda.device_count())
dist.init_process_group("nccl")
x = torch.ones(25_000_000, device="cuda")
dist.all_reduce(x)
assert x[-1].item() == dist.get_world_size()
for turn in range(ROUNDS):
    wait_for(f"rcutorch{turn}")
    dist.all_reduce(x[:2])
    torch.cuda.synchronize()
    for _ in range(CALLS):
        start = time.perf_counter()
        dist.all_reduce(x)
        torch.cuda.synchronize()
        if dist.get_rank() == 0:
            print(f"{1e3 * (time.perf_counter() - start):.2f} ms", flush=True)
    announce(f"pytorch{turn + 1}")
wait_for(f"rcutorch{ROUNDS}")
dist.destroy_process_group()
