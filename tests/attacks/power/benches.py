"""Seeded fixed-against-random sets, with the faults that benches have."""

import numpy as np

NOISES = ("normal", "student", "laplace", "lognormal", "coloured", "uniform", "spiky")
FAULTS = ("offsets", "drift", "wander", "jitter", "gain", "hum", "spikes", "bursts", "blanks")


class Bench:
    """Noise of unit scale, to which a test adds a leak and then faults, in that order."""

    def __init__(self, seed=0, count=1200, samples=120, noise="normal", groups=None, share=0.5):
        self.random = random = np.random.default_rng(seed)
        self.groups = (random.random(count) > share) * 1 if groups is None else groups
        self.texts = random.integers(0, 256, (count, 16), np.uint8)
        self.texts[self.groups == 0] = random.integers(0, 256, 16)
        shape = (count, samples)
        self.traces = {
            "normal": lambda: random.normal(size=shape),
            "student": lambda: random.standard_t(random.uniform(1, 4), shape),
            "laplace": lambda: random.laplace(size=shape),
            "lognormal": lambda: random.lognormal(size=shape),
            "coloured": lambda: _smoothed(random.normal(size=shape), random.uniform(0.5, 0.99)),
            "uniform": lambda: random.uniform(-1.7, 1.7, shape),
            "spiky": lambda: random.normal(size=shape) + 40 * (random.random(shape) < 0.005),
        }[noise]()

    def leak(self, samples, size):
        self.traces[self.groups == 0, samples] += size
        return self

    def pattern(self, height=8):
        self.traces += height * _smoothed(self.random.normal(size=self.traces[:1].shape), 0.6)
        return self

    def offsets(self, size=30):
        self.traces += size * self.random.normal(size=(len(self.traces), 1))
        return self

    def drift(self, size=2, samples=slice(None)):
        self.traces[:, samples] += np.linspace(0, size, len(self.traces))[:, None]
        return self

    def wander(self, size=1):
        """Each sample on its own, over some hundred traces."""
        self.traces += size * _smoothed(self.random.normal(size=self.traces.T.shape), 0.99).T
        return self

    def jitter(self, reach=None):
        reach = reach or max(1, self.traces.shape[1] // 10)
        shifts = self.random.integers(-reach, reach + 1, len(self.traces))
        rows = zip(self.pattern().traces, shifts, strict=True)
        self.traces = np.array([np.roll(row, shift) for row, shift in rows])
        return self

    def gain(self):
        self.pattern(200).traces *= self.random.normal(1, 0.1, (len(self.traces), 1))
        return self

    def hum(self):
        phases = self.random.uniform(0, 2 * np.pi, (len(self.traces), 1))
        self.traces += 30 * np.sin(phases + np.arange(self.traces.shape[1]) / 40)
        return self

    def spikes(self, size=2000):
        """Three at every sample, and the first trace has one."""
        count, samples = self.traces.shape
        self.traces[self.random.integers(0, count, (3, samples)), np.arange(samples)] += size
        self.traces[0, samples // 3] += size
        return self

    def bursts(self, size=3000):
        rows = [0, *self.random.integers(0, len(self.traces), 4)]
        self.traces[rows] += size * self.random.normal(size=self.traces[rows].shape)
        return self

    def blanks(self):
        self.traces += 2000
        self.traces[[0, *self.random.integers(0, len(self.traces), 20)]] = 0
        return self

    def quantised(self, step, dtype=np.int32):
        self.traces = np.rint(self.traces / step).astype(dtype)
        return self

    def arrays(self, *names):
        labels = {"plaintext": self.texts, "group": self.groups}
        return {"traces": self.traces} | {name: labels[name] for name in names or ["plaintext"]}


def _smoothed(white, memory):
    """Along each row, at the same variance."""
    for at in range(1, white.shape[1]):
        white[:, at] = memory * white[:, at - 1] + (1 - memory**2) ** 0.5 * white[:, at]
    return white


def clean_set(seed):
    """No leak, and any noise, faults, size, balance and type of sample."""
    random = np.random.default_rng([seed, 1])
    count, samples = random.choice([200, 500, 1000, 3000]), random.choice([5, 30, 100, 250])
    groups = np.arange(count) % 2 if random.random() < 0.15 else None
    share = random.choice([0.5, 0.5, 0.5, 0.3, 0.8])
    bench = Bench(seed, count, samples, NOISES[seed % len(NOISES)], groups, share)
    for fault in FAULTS:
        if random.random() < 0.2:
            getattr(bench, fault)()
    if random.random() < 0.4:
        bench.quantised(random.choice([0.05, 0.5, 2]))
    return bench.arrays(*[["plaintext"], ["group"], ["plaintext", "group"]][seed % 3])
