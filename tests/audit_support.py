"""Helpers for the tests of the audit."""

from pathlib import Path

from sidelock.attacks.audit.attack import attack
from sidelock.attacks.audit.profile import AuditSettings, profile
from sidelock.captures.firmware.compile import Compiler, build
from sidelock.captures.firmware.target import Target
from support import ROOT

EXAMPLES = ROOT / "examples/audit"
AES = {"setup": "aes_init(ctx,key)", "call": "aes_encrypt(ctx,in,out)"}
DES = {"setup": "des_init(ctx,key)", "call": "des_crypt(ctx,in,out,0)"}


def built(folder, sources, target, **compiler):
    """A source is an example's name, or a path."""
    image = Path(folder) / "image.elf"
    compiler["cflags"] = f"-I '{EXAMPLES}' {compiler.get('cflags', '')}"
    build([EXAMPLES / source for source in sources], Compiler(**compiler), target, image)
    return image


class Profiled:
    """The audit's steps in this process, with the fewest runs."""

    def __init__(
        self, folder, sources, cipher, target, cache=None, runs=320, interrupts=None, **compiler
    ):
        target = Target(**target)
        self.cipher, self.image = cipher, built(folder, sources, target, **compiler)
        interrupts = interrupts if cache else 0
        settings = self.settings = AuditSettings(
            cipher=cipher,
            target=target,
            cache=cache,
            interrupts=interrupts,
            runs=runs,
            observations=16,
        )
        self.all = profile(self.image, "", settings, seed=1)

    def channel(self, observer, stage="call"):
        return next(c for c in self.all.sightings if (c.observer, c.stage) == (observer, stage))

    def findings(self, observer, stage="call"):
        return {f["variable"]: f for f in reversed(self.channel(observer, stage).findings)}

    def gives_key(self, observer, stage="call", findings=None):
        seen = self.channel(observer, stage).seen
        return attack(self.cipher, seen, 0, findings).key == self.all.key


def line_of(source, text):
    (number,) = (
        n for n, line in enumerate((EXAMPLES / source).read_text().split("\n"), 1) if text in line
    )
    return number


def compared(image, **target):
    """The audit of declared buffers, in this process."""
    settings = AuditSettings(
        cipher=None, target=Target(**target), cache=None, interrupts=0, runs=16, observations=0
    )
    return profile(image, "", settings, seed=1)


def variables(shown, observer, stage="call"):
    (sighting,) = (s for s in shown.sightings if (s.observer, s.stage) == (observer, stage))
    return {finding["variable"]: finding for finding in reversed(sighting.findings)}
