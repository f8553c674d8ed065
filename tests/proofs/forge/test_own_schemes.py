"""A user's file: planted flaws that the search must find, and mistakes that it must name."""

import textwrap

import pytest

from sidelock import InputError
from sidelock.proofs.forge import search as search_module
from sidelock.proofs.forge.tasks import forge_scheme
from support import ROOT, sidelock_cli, sidelock_json

EXAMPLE = ROOT / "examples" / "versioned_lines.py"
TAGGED = """
class Scheme:
    lines, words = 2, 2

    def __init__(self, chip):
        self.chip, self.versions = chip, [0, 0]
        self.secret = chip.random()
        for line in range(2):
            self.store(line, [0, 0])

    def store(self, line, data):
        self.versions[line] += 1
        self.chip.write(line, [*data, self.tag(line, *data)])

    def load(self, line):
        a, b, tag = self.chip.read(line, 3)
        self.chip.require(tag, self.tag(line, a, b))
        return [a, b]

    def tag(self, line, a, b):
        chip, n = self.chip, self.versions[line] << 8 | line
        return TAG
"""
SOUND = TAGGED.replace("TAG", "chip.mac('k', n, a, b)")


@pytest.fixture
def search(tmp_path):
    def run(source, depth=3, goal="any"):
        path = tmp_path / "mine.py"
        path.write_text(textwrap.dedent(source))
        return vars(forge_scheme(str(path), {}, goal, depth, seed=1))

    return run


@pytest.mark.parametrize(
    ("tag", "status"),
    [
        ("chip.mac('k', n, a, b)", "none_found"),
        ("chip.hash(self.secret, n, a, b)", "none_found"),
        ("chip.aes('k', b ^ chip.aes('k', a ^ chip.aes('j', n)))", "none_found"),
        ("chip.mac('k', line, a, b)", "forged"),
        ("chip.mac('k', n >> 8, a, b)", "forged"),
        ("chip.mac('k', n, a)", "forged"),
        ("chip.mac('k', n, a ^ b)", "forged"),
        ("chip.mac('k', n ^ a, b)", "forged"),
        ("chip.mac('k', n, a) ^ chip.mac('k', n, b)", "forged"),
        ("chip.hash(n, chip.hash(a, b))", "forged"),
        ("chip.hash(n, a, b) ^ chip.aes('k', n)", "forged"),
        ("chip.number(chip.mac('k', n, a, b)) & 0xFF", "undecided"),
        ("chip.multiply(self.secret, chip.mac('k', n, a, b))", "undecided"),
    ],
)
def test_tags(search, tag, status):
    assert search(TAGGED.replace("TAG", tag))["status"] == status


def test_a_value_that_is_read_twice_can_change_in_between(search):
    found = search(SOUND.replace("return [a, b]", "return self.chip.read(line, 2)"))
    assert [step["operation"] for step in found["attack"]] == ["start-up", "load"]


@pytest.mark.parametrize("holder", ["self.seen", "SEEN"])
def test_a_load_that_changes_state_is_not_passed_over(search, holder):
    caching = SOUND.replace(
        "        self.chip.require(tag, self.tag(line, a, b))",
        f"        if line not in {holder}:\n"
        "            self.chip.require(tag, self.tag(line, a, b))\n"
        f"        {holder}.add(line)",
    ).replace("self.secret = chip.random()", "self.seen = set(); SEEN.clear()")
    found = search("SEEN = set()\n" + caching)
    assert [step["operation"] for step in found["attack"]] == ["start-up", "load", "load"]


def test_a_load_that_changes_nothing_is_passed_over(search):
    # The start-up, and then 4 operations after each of 1, 2 and 4 sequences of stores.
    assert search(SOUND)["runs"] == 1 + 4 * (1 + 2 + 4)


def test_a_receiver_without_a_counter_accepts_a_message_twice(search):
    found = search("""
        class Scheme:
            channels = words = 1
            def __init__(self, chip): self.chip = chip
            def send(self, _, data): self.chip.write("bus", [*data, self.chip.mac("k", *data)])
            def receive(self, _):
                word, tag = self.chip.read("bus", 2)
                self.chip.require(tag, self.chip.mac("k", word))
                return [word]
    """)
    assert (found["status"], len(found["attack"])) == ("forged", 3)


@pytest.mark.parametrize(("limit", "status"), [(256, "forged"), (1 << 64, "undecided")])
def test_an_unchecked_number_takes_every_value_or_leaves_the_verdict_open(search, limit, status):
    backdoor = f"""    def load(self, line):
        if self.chip.number(self.chip.read("mode")[0], {limit}) == 200:
            return [1, 1]
"""
    assert search(SOUND.replace("    def load(self, line):\n", backdoor), 1)["status"] == status


def test_a_path_that_the_search_cannot_follow_leaves_the_verdict_open(search):
    backdoor = """    def load(self, line):
        if self.versions[line] > 2 and self.chip.number(self.secret):
            return [1, 1]
"""
    assert search(SOUND.replace("    def load(self, line):\n", backdoor))["status"] == "undecided"


@pytest.mark.parametrize("looks", ["tag == 7", "tag.to_bytes(16)[0] == 7", "~tag == -8"])
def test_a_scheme_cannot_catch_the_error_that_keeps_it_from_branching_on_a_word(search, looks):
    backdoor = f"""        try:
            if {looks}:
                return [a, b]
        except Exception:
            pass
        self.chip.require("""
    with pytest.raises(InputError, match="line 18: TypeError: a word can only"):
        search(SOUND.replace("        self.chip.require(", backdoor))


def test_an_attack_that_does_not_replay_is_no_verdict(search, monkeypatch):
    monkeypatch.setattr(search_module, "replay", lambda *_: None)
    found = search(TAGGED.replace("TAG", "chip.mac('k', n, a)"), 1)
    assert (found["status"], found["bound"]) == ("undecided", None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Scheme", "class Mine", "no class named Scheme"),
        ("return [a, b]", "return [a, b", "line 18: SyntaxError"),
        ("return [a, b]", "return [a, b] if a == a else []", "line 18: TypeError.*chip.require"),
        ("return [a, b]", "return [a, b] if a else [0, b]", "line 18: TypeError"),
        ("return [a, b]", "raise SystemExit", "line 18: SystemExit"),
        ("return [a, b]", "return a", "must return a list"),
        ("return [a, b]", "return [b, a]", "with no tampering"),
        ("require(tag,", "require(tag ^ 1,", "alarm although"),
        ("'k', n", "'k', -1", "line 22: TypeError: a word is"),
        ("lines, words = 2, 2", "lines, words = 10**9, 2", "lines must be"),
        ("def load", "def fetch", "one pair of methods"),
        ("(self, chip)", "(self)", "TypeError"),
    ],
)
def test_mistakes_are_named(search, old, new, message):
    with pytest.raises(InputError, match=f"mine.py: .*{message}"):
        search(SOUND.replace(old, new))


def test_state_shared_between_instances_is_refused(search):
    with pytest.raises(InputError, match="does not repeat itself"):
        search("V = [0, 0]" + SOUND.replace("chip, [0, 0]", "chip, V"))


def test_the_example_from_the_command_line(workdir):
    code, found = sidelock_json("forge", EXAMPLE)
    assert (code, found["status"], found["replayed"]) == (1, "forged", True)
    done = sidelock_cli("forge", EXAMPLE, "--set", "tag_version=true", "--depth", 4)
    assert done.returncode == 0
    assert "Bound searched in full: operations 4, lines 2, words 2" in done.stdout


def test_a_users_text_stays_text_in_the_report(workdir):
    source = '"""<b>mine</b>"""' + TAGGED.replace("TAG", "a").replace("(line, [*", "('<i>', [*")
    (workdir / "mine.py").write_text(source.replace("read(line,", "read('<i>',"))
    assert sidelock_cli("forge", "mine.py", "--out", "run").returncode == 1
    page = (workdir / "run" / "report.html").read_text()
    assert "&lt;b&gt;mine" in page
    assert "&lt;i&gt;" in page
    assert "<i>" not in page


def test_out_of_time_is_undecided(workdir):
    code, found = sidelock_json("forge", "gcm-tree", "--depth", 30, "--timeout", 1)
    assert (code, found["status"], found["attack"]) == (3, "undecided", [])


@pytest.mark.parametrize(
    ("scheme", "settings", "message"),
    [
        ("toplitz", {}, "Did you mean toeplitz"),
        ("merkle", {"dept": 1}, "Did you mean depth"),
        ("merkle", {"depth": 3}, "multiple of"),
        ("merkle", {"lines": 10**9}, "from 0 to 128"),
        ("signed-code", {"double": "yes"}, "true or false"),
    ],
)
def test_bad_names_and_settings(scheme, settings, message):
    with pytest.raises(InputError, match=message):
        forge_scheme(scheme, settings, "any", 2, seed=1)


@pytest.mark.parametrize(
    ("header", "holder"),
    [
        ("def load(self, line, seen=set()):", "seen"),
        ("def load(self, line):", "vars(self.chip).setdefault('seen', set())"),
        ("def load(self, line):", "vars(Scheme.tag).setdefault('seen', set())"),
        ("def load(self, line):", "remembered(self)"),
    ],
)
def test_state_that_hides_from_the_instance_is_not_passed_over(search, header, holder):
    check = "        self.chip.require(tag, self.tag(line, a, b))"
    caching = SOUND.replace("def load(self, line):", header).replace(
        check,
        f"        if (self.serial, line) not in {holder}:\n    {check}\n"
        f"        {holder}.add((self.serial, line))",
    )
    found = search(
        "import functools, os\n@functools.cache\ndef remembered(scheme): return set()\n"
        + caching.replace("self.secret = chip.random()", "self.serial = os.urandom(16)"),
        depth=2,
    )
    assert [step["operation"] for step in found["attack"]] == ["start-up", "load", "load"]


def late(statement, imports=""):
    """SOUND, with something more in its twentieth store, which no search reaches."""
    then = f"        if self.versions[line] == 20:\n            {statement}\n"
    return imports + SOUND.replace("+= 1\n", f"+= 1\n{then}")


@pytest.mark.parametrize(
    "source",
    [
        SOUND,
        late("self.chip.number(data[0], 256), line ^ 1", "from sidelock import Chip\n"),
        late("raise ValueError(math.ceil(1))", "import math\n"),
    ],
)
def test_code_that_has_no_pads_needs_no_search(search, source):
    found = search(source, depth=32 if source is SOUND else 5, goal="pad-reuse")
    assert (found["status"], found["runs"]) == ("none_found", 0)


@pytest.mark.parametrize(
    ("statement", "imports"),
    [
        ("self.chip.encrypt(data[0], 0)", ""),
        ("getattr(self.chip, 'en' + 'crypt')(data[0], 0)", ""),
        ("self.chip.__getattribute__('encrypt')(data[0], 0)", ""),
        ("eval('self.chip.encrypt')(data[0], 0)", ""),
        ("methodcaller('encrypt', data[0], 0)(self.chip)", "from operator import methodcaller\n"),
        ("typing.operator.methodcaller('encrypt', data[0], 0)(self.chip)", "import typing\n"),
        ("[typing][0].sys", "import typing\n"),
        ("import helper_of_mine", ""),
    ],
)
def test_code_that_might_encrypt_is_searched(search, statement, imports):
    found = search(late(statement, imports), depth=2, goal="pad-reuse")
    assert (found["status"], found["runs"] > 0) == ("undecided", True)


@pytest.mark.parametrize(
    "statement",
    [
        "data = [word ^ self.secret for word in data]",
        "data[0] ^= 0x5A",
        "self.chip.number(data[0]) + 7",
        "self.chip.multiply(data[0], self.secret)",
        "data = [(word + self.secret) % 2**128 for word in data]",
        "data = [(word | self.secret) & ~(word & self.secret) for word in data]",
        "data[0] += self.secret",
        "data[0] = sum([data[0], self.secret])",
    ],
)
def test_a_pad_that_no_run_reaches_is_never_called_no_pad(search, statement):
    found = search(late(statement), goal="pad-reuse")
    assert (found["status"], found["runs"]) == ("undecided", 0)
    assert "line 14 may apply a pad" in found["reason"]


def test_a_sum_is_not_cleared_by_the_rest_of_its_line(search):
    maybe = "+= 1; data = [w + self.secret if self.versions[line] > 20 else w for w in data]"
    assert search(SOUND.replace("+= 1", maybe), goal="pad-reuse")["status"] == "undecided"


def test_a_pad_that_is_added_is_refused(search):
    with pytest.raises(InputError, match="a word can only be XORed"):
        search(late("data[0] + self.secret").replace("== 20", "== 4"), goal="pad-reuse")


PADDED = """
class Scheme:
    lines, words = 2, 2
    housekeeping = ("rekey",)

    def __init__(self, chip):
        self.chip, self.versions, self.epoch = chip, [0, 0], 0

    def store(self, line, data):
        self.versions[line] += 1
        self.seal(line, SEALED)

    def seal(self, line, sealed):
        self.chip.write(line, [*sealed, self.tag(line, sealed)])

    def load(self, line):
        if not self.versions[line]:
            return [0, 0]
        *sealed, tag = self.chip.read(line, 3)
        self.chip.require(tag, self.tag(line, sealed))
        return [word ^ self.pad(line, at) for at, word in enumerate(sealed)]

    def rekey(self):
        held = {line: self.load(line) for line in range(2) if self.versions[line]}
        self.epoch += 1
        for line, data in held.items():
            self.seal(line, [word ^ self.pad(line, at) for at, word in enumerate(data)])

    def tag(self, line, sealed):
        return self.chip.mac("tag", line, self.versions[line], self.epoch, *sealed)

    def pad(self, line, at):
        mac, version, epoch = self.chip.mac, self.versions[line], self.epoch
        return PAD
"""
BARE = "[word ^ self.pad(line, at) for at, word in enumerate(data)]"
DECLARED = "[self.chip.encrypt(word, self.pad(line, at)) for at, word in enumerate(data)]"
HALF_DECLARED = "[self.chip.encrypt(data[0], self.pad(line, 0)), data[1] ^ self.pad(line, 1)]"


@pytest.mark.parametrize(
    ("sealed", "pad", "calls"),
    [
        (BARE, "mac('k', line, at, version, epoch)", None),
        (BARE, "mac('k', line, version, epoch)", "store"),
        (BARE, "mac('k', at, version, epoch)", "store store"),
        (HALF_DECLARED, "mac('k', line, at, 0 if at else version, epoch)", "store store"),
        (DECLARED, "mac('k', line, at, epoch) ^ version", "store store"),
        (DECLARED, "mac('k', line, at, epoch) ^ self.chip.hash(version)", "store store"),
        (DECLARED, "mac('k', line, at, version, epoch) ^ self.chip.hash(version)", None),
        (DECLARED, "mac('k', line, at, 0 if epoch else version)", "store rekey store"),
    ],
)
def test_a_pad_is_checked_however_it_is_applied(search, sealed, pad, calls):
    source = PADDED.replace("SEALED", sealed).replace("PAD", pad)
    found = search(source, goal="pad-reuse")
    if calls is None:
        assert found["reason"] == "no pad reuse in up to 3 operations"
    else:
        assert [step["operation"] for step in found["attack"]] == calls.split()
        assert found["replays"]["accepted"] == 100


WITH_A_NONCE = """
class Scheme:
    channels = words = 1

    def __init__(self, chip):
        self.chip, self.secret = chip, chip.random()

    def send(self, _, data):
        chip, nonce, secret = self.chip, self.chip.random(), self.secret
        chip.write("text", [chip.encrypt(data[0], PAD), CHECK])
        chip.write("nonce", [nonce])

    def receive(self, _):
        chip, (nonce,), secret = self.chip, self.chip.read("nonce"), self.secret
        return [chip.read("text")[0] ^ PAD]
"""


@pytest.mark.parametrize(
    ("pad", "check", "sends"),
    [
        ("chip.aes('k', nonce)", "0", None),
        ("chip.hash(secret, nonce)", "chip.hash(*data) ^ chip.aes('k', nonce)", None),
        ("secret ^ nonce", "0", 2),
        ("chip.aes('k', nonce)", "chip.hash(*data) ^ chip.aes('k', nonce)", 1),
    ],
)
def test_what_the_adversary_knows_makes_no_new_pad(search, pad, check, sends):
    source = WITH_A_NONCE.replace("PAD", pad).replace("CHECK", check)
    found = search(source, depth=2, goal="pad-reuse")
    if sends is None:
        assert found["reason"] == "no pad reuse in up to 2 operations"
    else:
        assert (len(found["attack"]), found["replays"]["accepted"]) == (sends, 100)


def test_the_default_goal_sees_a_pad_that_is_not_declared(search):
    found = search(PADDED.replace("SEALED", BARE).replace("PAD", "mac('k', line, at, epoch)"))
    assert (found["status"], found["goal"]) == ("forged", "pad-reuse")


def test_a_word_is_an_int_to_the_search_too(search):
    backdoor = "        if isinstance(tag, int) and tag == 7: return [a, b]\n"
    check = "        self.chip.require("
    with pytest.raises(InputError, match="a word can only"):
        search(SOUND.replace(check, backdoor + check))


@pytest.mark.parametrize(
    ("condition", "status"),
    [("type(tag) is not int", "undecided"), ("type(self).words", "none_found")],
)
def test_a_branch_on_a_words_type_leaves_the_verdict_open(search, condition, status):
    found = search(SOUND.replace("self.chip.require(", f"if {condition}: self.chip.require("))
    assert found["status"] == status
