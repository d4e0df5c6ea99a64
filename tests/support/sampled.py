"""Writes the text of a sampled trace for a made-up program, whose true figures are known."""
import math
import random

from support.script import Script

KIB, MIB = 1 << 10, 1 << 20


class SampledRun:
    """Each stream of blocks is sampled as the manual says, with this seed's luck."""

    def __init__(self, seed, seconds=60, interval=512 * KIB):
        self.random, self.seconds, self.interval = random.Random(seed), seconds, interval
        self.samples = []

    def stream(self, stack, sizes, blocks, life=None, until=None):
        """So many blocks, evenly over the time, with the sizes in turn. Returns their bytes."""
        for size in sizes:
            count = blocks // len(sizes)
            miss = -(size + 1) / self.interval  # the logarithm of the chance of no sample
            index = -1
            while (index := index + 1 + int(math.log(self.random.random()) / miss)) < count:
                self.samples.append((index / count * (until or self.seconds), size, stack, life))
        return sum(sizes) * (blocks // len(sizes))

    def churn(self):
        """What any busy program does beside its leak."""
        self.stream(("scratch", "serve", "main"), [64], 300 * self.interval // 64, life=0.001)

    def script(self, memory_growth=None):
        script = Script()
        script.event("perfleak__sample__interval", f"size={self.interval}")
        steps = [(time, "malloc", number) for number, (time, *_) in enumerate(self.samples)]
        steps += [(time + life, "free", number)
                  for number, (time, _, _, life) in enumerate(self.samples)
                  if life and time + life < self.seconds]
        if memory_growth is not None:
            steps += [(self.seconds * step / 20, "rss", step / 20) for step in range(21)]
        addresses = {}
        for script.time, kind, value in sorted(steps):
            if kind == "malloc":
                addresses[value] = script.malloc(*self.samples[value][1:3])
            elif kind == "free":
                script.free(addresses[value])
            else:
                script.rss(100 * MIB + int(memory_growth * value))
        return script

    def text(self, **options):
        return str(self.script(**options))
