"""The search as a job. Its value holds the fields of the command's result."""

from sidelock.harness.files.user_code import blaming
from sidelock.harness.jobs import publish
from sidelock.harness.records import Json
from sidelock.proofs.forge import goals
from sidelock.proofs.forge.attack import Attack
from sidelock.proofs.forge.replay import check_it_works
from sidelock.proofs.forge.search import TRIALS, Search
from sidelock.proofs.schemes.catalogue import Entry
from sidelock.proofs.schemes.contracts import drive
from sidelock.proofs.schemes.loading import configure, find_scheme
from sidelock.proofs.schemes.real import HonestMemory, RealChip

ADVERSARY = (
    "It chooses every operation and its data, and sees all that is written to memory or the bus.",
    "It answers every read, also in the middle of an operation, with any XOR of words it has "
    "seen, words of its own, and hashes of these.",
    "It cannot guess a key or a 128-bit word, or use a collision or linear dependency that holds "
    "by chance: AES, HMAC, SHA-256 and GCM's tag are ideal. The first alarm ends the run.",
)
IN_A_RING = "It also multiplies two such words and divides by a third."


def forge_scheme(scheme: str, settings: Json, goal: str, depth: int | None, seed: int) -> Json:
    return search_scheme(scheme, settings, goal, depth, seed)[0]


def search_scheme(
    scheme: str, settings: Json, goal: str, depth: int | None, seed: int
) -> tuple[Json, Attack | None]:
    entry = find_scheme(scheme)
    with blaming(entry.file):
        return _forge(entry, settings, goals.CHOICES[goal], depth or entry.depth, seed)


def _forge(
    entry: Entry, given: Json, wanted: tuple[str, ...], depth: int, seed: int
) -> tuple[Json, Attack | None]:
    build, settings = configure(entry, given)
    changes = ", ".join(f"{name}={str(settings[name]).lower()}" for name in given)
    about = entry.about + f" (changed by {changes})" * bool(given)
    check_it_works(build)
    driver = drive(build(RealChip(HonestMemory())))
    search = Search(build, wanted, seed, lambda: publish(fields()))
    claims = entry.claims() if entry.claims else []

    def fields() -> Json:
        bound = {
            "operations": search.depth,
            driver.targets_are: driver.targets,
            "words": driver.words,
        }
        return {
            "about": about,
            "settings": settings,
            "promise": driver.promise,
            "claims": claims,
            "adversary": [*ADVERSARY, *[IN_A_RING] * search.uses_ring],
            "bound": None if search.best or search.gaps or search.depth < 1 else bound,
            "runs": search.runs,
        } | _verdict(search, wanted, depth)

    while search.depth < depth and not search.best:
        search.deepen(last=search.depth + 1 == depth)
        publish(fields())
    return fields(), search.best.attack if search.best else None


def _verdict(search: Search, wanted: tuple[str, ...], depth: int) -> Json:
    if search.best:
        attack, accepted, evidence = search.best
        return {
            "status": "forged",
            "reason": goals.MEANINGS[attack.goal],
            "goal": attack.goal,
            "attack": attack.to_json(),
            "shortest": not search.gaps,
            "replayed": True,
            "replays": {"accepted": accepted, "trials": TRIALS, **evidence},
        }
    if search.depth < depth:
        return {"status": "undecided", "reason": f"the search of {depth} operations did not end"}
    if search.gaps:
        reason = f"no attack was found, but {'; and '.join(sorted(search.gaps))}"
        return {"status": "undecided", "reason": reason}
    # What no run put to the test must not read as searched for.
    sought = [goal for goal in wanted if goal != goals.PAD_REUSE or search.encryptions]
    if not sought:
        return {"status": "undecided", "reason": "no run within the bound encrypts anything"}
    if not search.deliveries and wanted != (goals.PAD_REUSE,):
        return {"status": "undecided", "reason": "no run within the bound gets data back"}
    names = " or ".join(sought).replace("-", " ")
    return {"status": "none_found", "reason": f"no {names} in up to {depth} operations"}
