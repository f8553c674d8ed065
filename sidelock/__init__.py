"""Formal verification and side-channel analysis of cryptographic implementations.

The names exported here are the public API. Every submodule is internal.
"""

import importlib
from typing import TYPE_CHECKING

from sidelock.harness.version import VERSION

__version__ = VERSION

# Loaded on first use, so that the command line and each worker import only what they need.
_EXPORTS = {
    "sidelock.api.audit": ["Audit", "audit"],
    "sidelock.api.audit_dump": ["DumpAudit", "audit_dump"],
    "sidelock.api.capture": ["Capture", "capture"],
    "sidelock.api.check": ["Checks", "check", "ProjectFile", "init"],
    "sidelock.api.report": ["Reports", "report"],
    "sidelock.api.cost": ["Costs", "cost"],
    "sidelock.api.doctor": ["Diagnosis", "doctor"],
    "sidelock.api.enabling_sets": ["EnablingSets", "enabling_sets"],
    "sidelock.api.examples": ["Examples", "examples"],
    "sidelock.api.experiments": ["Experiments", "experiments"],
    "sidelock.api.export": ["Export", "export"],
    "sidelock.api.forge": ["Forgery", "forge"],
    "sidelock.api.install": ["InstalledImage", "install"],
    "sidelock.proofs.schemes.chip": ["Chip"],
    "sidelock.api.leak": ["LeakFile", "leak"],
    "sidelock.api.recover": ["Recovery", "recover"],
    "sidelock.api.convert": ["Conversion", "convert"],
    "sidelock.api.dpa": ["PowerAttack", "dpa"],
    "sidelock.api.snr": ["SignalToNoise", "snr"],
    "sidelock.api.tvla": ["Assessment", "tvla"],
    "sidelock.cnf_gen.builder": ["CircuitBuilder"],
    "sidelock.cnf_gen.circuit": ["Circuit"],
    "sidelock.cnf_gen.table": ["Table"],
    "sidelock.api.prove": ["Proofs", "prove"],
    "sidelock.harness.errors": ["InputError"],
    "sidelock.harness.options": ["RunOptions"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]

if TYPE_CHECKING:
    from sidelock.api.audit import Audit as Audit
    from sidelock.api.audit import audit as audit
    from sidelock.api.audit_dump import DumpAudit as DumpAudit
    from sidelock.api.audit_dump import audit_dump as audit_dump
    from sidelock.api.capture import Capture as Capture
    from sidelock.api.capture import capture as capture
    from sidelock.api.check import Checks as Checks
    from sidelock.api.check import ProjectFile as ProjectFile
    from sidelock.api.check import check as check
    from sidelock.api.check import init as init
    from sidelock.api.convert import Conversion as Conversion
    from sidelock.api.convert import convert as convert
    from sidelock.api.cost import Costs as Costs
    from sidelock.api.cost import cost as cost
    from sidelock.api.doctor import Diagnosis as Diagnosis
    from sidelock.api.doctor import doctor as doctor
    from sidelock.api.dpa import PowerAttack as PowerAttack
    from sidelock.api.dpa import dpa as dpa
    from sidelock.api.enabling_sets import EnablingSets as EnablingSets
    from sidelock.api.enabling_sets import enabling_sets as enabling_sets
    from sidelock.api.examples import Examples as Examples
    from sidelock.api.examples import examples as examples
    from sidelock.api.experiments import Experiments as Experiments
    from sidelock.api.experiments import experiments as experiments
    from sidelock.api.export import Export as Export
    from sidelock.api.export import export as export
    from sidelock.api.forge import Forgery as Forgery
    from sidelock.api.forge import forge as forge
    from sidelock.api.install import InstalledImage as InstalledImage
    from sidelock.api.install import install as install
    from sidelock.api.leak import LeakFile as LeakFile
    from sidelock.api.leak import leak as leak
    from sidelock.api.prove import Proofs as Proofs
    from sidelock.api.prove import prove as prove
    from sidelock.api.recover import Recovery as Recovery
    from sidelock.api.recover import recover as recover
    from sidelock.api.report import Reports as Reports
    from sidelock.api.report import report as report
    from sidelock.api.snr import SignalToNoise as SignalToNoise
    from sidelock.api.snr import snr as snr
    from sidelock.api.tvla import Assessment as Assessment
    from sidelock.api.tvla import tvla as tvla
    from sidelock.cnf_gen.builder import CircuitBuilder as CircuitBuilder
    from sidelock.cnf_gen.circuit import Circuit as Circuit
    from sidelock.cnf_gen.table import Table as Table
    from sidelock.harness.errors import InputError as InputError
    from sidelock.harness.options import RunOptions as RunOptions
    from sidelock.proofs.schemes.chip import Chip as Chip
else:

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'sidelock' has no attribute {name!r}")
