"""Times PyTorch on the cases of models.lua. Prints `group/name<TAB>microseconds`, and on stderr each network's
parameter count and how long its first step took.

usage: models.py [SCALE [PATTERN [MODE]]]
MODE is `eager` (the default: PyTorch's defaults with cudnn.benchmark), `graph` (channels-last, fused optimisers and the
step captured as a CUDA graph) or `compile` (the same layout and optimisers, with torch.compile's reduce-overhead).
"""
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import timing
import torch
from torch import Tensor, nn

SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
PATTERN = sys.argv[2] if len(sys.argv) > 2 else ""
MODE = sys.argv[3] if len(sys.argv) > 3 else "eager"
TUNED = MODE != "eager"
torch.backends.cudnn.benchmark = True
Step = Callable[[], object]
Case = tuple[Step, nn.Module]
chain, norm, conv, deconv = nn.Sequential, nn.BatchNorm2d, nn.Conv2d, nn.ConvTranspose2d
relu, leaky, pool = partial(nn.ReLU, True), partial(nn.LeakyReLU, 0.2, True), partial(nn.MaxPool2d, 2)


def scaled(n: int, unit: int = 1) -> int:
    return unit * max(1, int(n * SCALE / unit))


def random(*size: int) -> Tensor:
    x = torch.randn(*size, device="cuda")
    return x.contiguous(memory_format=torch.channels_last) if TUNED and len(size) == 4 else x


def labels(classes: int, *size: int) -> Tensor:
    return torch.randint(classes, size, device="cuda")


def case(name: str, make: Callable[[], Case]) -> None:
    """A case that fails says so on stderr, and the others go on."""
    if not re.search(PATTERN, name):
        return
    if MODE == "compile":
        torch.compiler.reset()
    try:
        start = time.perf_counter()
        step, net = make()
        built, first = time.perf_counter() - start, timing.batch(step, 1)
        timing.report(name, step, warm_ups=9, seconds=0.2)
    except (RuntimeError, AssertionError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return
    count = sum(p.numel() for p in net.parameters())
    print(f"{name}: {count} parameters, built in {built:.2f} s, first step in {first:.2f} s", file=sys.stderr)


def placed(net: nn.Module) -> nn.Module:
    return net.cuda().to(memory_format=torch.channels_last) if TUNED else net.cuda()


def compiled(f: Callable[[], Tensor]) -> Callable[[], Tensor]:
    return torch.compile(f, mode="reduce-overhead") if MODE == "compile" else f


def captured(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    if MODE != "graph":
        return work
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def training(net: nn.Module, criterion: Callable[..., Tensor], x: Tensor, y: Tensor, method: str) -> Case:
    """One optimiser step. The loss comes back as a number, as it does in Lua."""
    weights, fused = list(placed(net).parameters()), TUNED or None
    optimiser = {
        "sgd": lambda: torch.optim.SGD(weights, 1e-4, momentum=0.9, fused=fused),
        "adam": lambda: torch.optim.Adam(weights, 1e-4, fused=fused, capturable=TUNED),
        "rmsprop": lambda: torch.optim.RMSprop(weights, 1e-3, capturable=TUNED),
    }[method]()
    forward = compiled(lambda: criterion(net(x), y))

    def work() -> Tensor:
        if MODE == "compile":
            torch.compiler.cudagraph_mark_step_begin()
        optimiser.zero_grad()
        loss = forward()
        loss.backward()
        if method == "rmsprop":
            nn.utils.clip_grad_value_(weights, 5)
        optimiser.step()
        return loss

    step = captured(work)
    return lambda: step().item(), net


def waited(work: Callable[[], Tensor], net: nn.Module) -> Case:
    step = captured(work)
    return lambda: (step(), torch.cuda.synchronize()), net


def inference(net: nn.Module, x: Tensor) -> Case:
    placed(net).eval().requires_grad_(False)
    return waited(compiled(lambda: net(x)), net)


def mlp() -> Case:
    net = chain(nn.Linear(784, 512), relu(), nn.Dropout(0.2), nn.Linear(512, 512), relu(), nn.Linear(512, 10))
    return training(net, nn.CrossEntropyLoss(), random(scaled(128), 784), labels(10, scaled(128)), "adam")


def lenet() -> Case:
    net = chain(conv(1, 32, 5), nn.Tanh(), pool(), conv(32, 64, 5), nn.Tanh(), pool(),
                nn.Flatten(), nn.Linear(1600, 200), nn.Tanh(), nn.Linear(200, 10))
    return training(net, nn.CrossEntropyLoss(), random(scaled(64), 1, 32, 32), labels(10, scaled(64)), "sgd")


def unit(i: int, o: int, k: int, s: int) -> list[nn.Module]:
    return [conv(i, o, k, s, k // 2, bias=False), norm(o)]


class Residual(nn.Module):
    def __init__(self, have: int, width: int, out: int, stride: int) -> None:
        super().__init__()
        shapes = [(have, out, 3, stride), (out, out, 3, 1)]
        if width != out:
            shapes = [(have, width, 1, 1), (width, width, 3, stride), (width, out, 1, 1)]
        self.body = chain(*[layer for shape in shapes for layer in (*unit(*shape), relu())][:-1])
        self.shortcut = nn.Identity() if have == out else chain(*unit(have, out, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet(net: nn.Sequential, widths: list[int], depths: list[int], expansion: int, classes: int) -> nn.Module:
    have = widths[0]
    for stage, (width, depth) in enumerate(zip(widths, depths)):
        for block in range(depth):
            net.append(Residual(have, width, width * expansion, 2 if stage and not block else 1))
            have = width * expansion
    return net.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(have, classes)])


def resnet20() -> nn.Module:
    return resnet(chain(*unit(3, 16, 3, 1), relu()), [16, 32, 64], [3, 3, 3], 1, 10)


def resnet50() -> nn.Module:
    return resnet(chain(*unit(3, 64, 7, 2), relu(), nn.MaxPool2d(3, 2, 1)), [64, 128, 256, 512], [3, 4, 6, 3], 4, 1000)


def classifier(net: nn.Module, batch: int, side: int, classes: int, dtype: torch.dtype = torch.float) -> Case:
    n = scaled(batch)
    return training(net.to(dtype), nn.CrossEntropyLoss(), random(n, 3, side, side).to(dtype), labels(classes, n), "sgd")


def dcgan() -> Case:
    net = chain(deconv(100, 512, 4, 1, 0), norm(512), relu())
    for c in (512, 256, 128):
        net.extend([deconv(c, c // 2, 4, 2, 1), norm(c // 2), relu()])
    net.extend([deconv(64, 3, 4, 2, 1), nn.Tanh(), conv(3, 64, 4, 2, 1), leaky()])
    for c in (64, 128, 256):
        net.extend([conv(c, c * 2, 4, 2, 1), norm(c * 2), leaky()])
    net.extend([conv(512, 1, 4), nn.Sigmoid(), nn.Flatten()])
    return training(net, nn.BCELoss(), random(scaled(64), 100, 1, 1), random(scaled(64), 1).fill_(1), "adam")


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        w = [64, 128, 256, 512, 512, 512]
        self.down = nn.ModuleList([conv(3, 64, 4, 2, 1)])
        self.down.extend(chain(nn.LeakyReLU(0.2), conv(i, o, 4, 2, 1), norm(o)) for i, o in pairwise(w))
        shapes = zip([512, 1024, 1024, 512, 256], w[-2::-1])
        self.up = nn.ModuleList(chain(nn.ReLU(), deconv(i, o, 4, 2, 1), norm(o)) for i, o in shapes)
        self.last = chain(nn.ReLU(), deconv(128, 3, 4, 2, 1), nn.Tanh())

    def forward(self, x: Tensor) -> Tensor:
        skips = [x := layer(x) for layer in self.down]
        for layer, skip in zip(self.up, skips[-2::-1]):
            x = torch.cat([layer(x), skip], 1)
        return self.last(x)


def unet() -> Case:
    side = max(128, scaled(256, 64))  # Normalising needs more than one pixel at the narrowest point.
    return training(UNet(), nn.L1Loss(), random(1, 3, side, side), random(1, 3, side, side), "adam")


def vgg() -> Case:
    net, have, side = chain(), 3, scaled(512, 16)
    for c in (64, 64, 0, 128, 128, 0, 256, 256, 256, 256, 0, 512, 512, 512, 512, 0, 512):
        net.extend([conv(have, c, 3, 1, 1), relu()] if c else [pool()])
        have = c or have
    placed(net).requires_grad_(False)
    x, dy = random(1, 3, side, side).requires_grad_(), random(1, 512, side // 16, side // 16)
    forward = compiled(lambda: net(x))
    return waited(lambda: torch.autograd.grad(forward(), x, dy)[0], net)


def upscaler() -> Case:
    w = [3, 16, 32, 64, 128, 128, 256]
    net = chain(*[layer for i, o in pairwise(w) for layer in (conv(i, o, 3), leaky())], deconv(256, 3, 4, 2, 3))
    return inference(net, random(1, 3, scaled(512), scaled(512)))


class Unrolled(nn.Module):
    """Two LSTM layers from the same ops as in Lua, in a loop over time."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.out = nn.Embedding(65, 128), nn.Linear(128, 65)
        self.linears = nn.ModuleList(nn.Linear(128, 512) for _ in range(4))

    def forward(self, text: Tensor) -> Tensor:
        z = torch.zeros(text.shape[1], 128, device="cuda")
        c, h, scores = [z, z], [z, z], []
        for column in text:
            x = self.embed(column)
            for n in range(2):
                i, f, o, g = (self.linears[2 * n](x) + self.linears[2 * n + 1](h[n])).chunk(4, 1)
                c[n] = f.sigmoid() * c[n] + i.sigmoid() * g.tanh()
                x = h[n] = o.sigmoid() * c[n].tanh()
            scores.append(self.out(x))
        return torch.cat(scores)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.lstm, self.out = nn.Embedding(10000, 512), nn.LSTM(512, 512, 2), nn.Linear(512, 10000)

    def forward(self, text: Tensor) -> Tensor:
        return self.out(self.lstm(self.embed(text))[0].view(-1, 512))


def language(net: nn.Module, words: int, steps: int, batch: int, method: str) -> Case:
    n = scaled(batch)
    return training(net, nn.CrossEntropyLoss(), labels(words, steps, n), labels(words, steps * n), method)


case("launch/mlp", mlp)
case("launch/lenet", lenet)
case("launch/resnet20", lambda: classifier(resnet20(), 128, 32, 10))
case("launch/unrolled lstm", lambda: language(Unrolled(), 65, 50, 50, "rmsprop"))
case("launch/unet", unet)
case("launch/resnet50 one image", lambda: inference(resnet50(), random(1, 3, 224, 224)))
case("heavy/resnet50", lambda: classifier(resnet50(), 64, 224, 1000))
case("heavy/resnet50 half", lambda: classifier(resnet50(), 64, 224, 1000, torch.half))
case("heavy/resnet50 inference", lambda: inference(resnet50(), random(scaled(64), 3, 224, 224)))
case("heavy/dcgan", dcgan)
case("heavy/vgg19 image gradient", vgg)
case("heavy/upscaler", upscaler)
case("heavy/cudnn lstm", lambda: language(Recurrent(), 10000, 35, 64, "sgd"))
