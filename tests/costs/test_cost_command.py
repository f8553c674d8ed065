import importlib.util
from pathlib import Path

import pytest

import sidelock
from sidelock.harness import yosys
from support import sidelock_json

TWO_CIPHERS = """
typedef unsigned char byte;
void expand(volatile byte *ctx, const byte *key) {
    for (int i = 0; i < 999; i++) ctx[i] = key[i % 8];
}
void quick(const byte *ctx, const byte *in, byte *out) {
    for (int i = 0; i < 8; i++) out[i] = in[i] ^ ctx[i];
}
void slow(const volatile byte *key, const byte *in, volatile byte *out) {
    for (int i = 0; i < 160; i++) out[i % 4] = in[i % 4] ^ key[i % 8];
}
"""
SPIN = """
.syntax unified
.global spin, twice
.thumb_func
spin: subs r0, 1; bne spin; bx lr
.size spin, . - spin
.thumb_func
twice: push {lr}; movs r0, 9; bl spin; movs r0, 9; bl spin; pop {pc}
.size twice, . - twice
"""


def by_name(figures):
    return {figure["name"]: figure["value"] for figure in figures}


def test_a_trace_gets_the_processors_part_and_a_report(workdir):
    name = "<b>$loop$.din"
    Path(name).write_text("".join(f"2 {4 * (at % 512):x}\n" for at in range(4096)))
    status, found = sidelock_json("cost", name, "--cache", "1024,4,32", "--jobs", 1)
    assert (status, found["status"], found["parts"]) == (0, "complete", ["processor"])
    for figure in found["figures"]:
        assert set(figure) == {"name", "value", "unit", "basis"}
        assert (figure["basis"] == "published") == figure["name"].startswith("published.")
    values = by_name(found["figures"])
    assert (values["latency.cbc-mac"], values["latency.pmac"]) == (21, 13)
    # Two lines of two blocks, and a hash from each of 14 levels. The formula counts the root too.
    assert (values["reads.merkle.load"], values["published.reads.merkle.load"]) == (18, 19)
    assert not any("repaired" in name for name in values if name.startswith("published."))
    # The loop is twice the cache, so each of its 512 lines misses. It also jumps back once.
    base = 4096 + 512 * 18 + 30 + 2
    assert values["time.pmac.1k,4way,32"] == pytest.approx(100 * 512 * (13 + 1) / base)
    report = Path(found["report"]).read_text()
    assert "&lt;b&gt;$loop$.din" in report and "<b>" not in report
    assert "toeplitz (broken)" in report


def test_two_ciphers_of_the_users_break_even(workdir):
    Path("two.c").write_text(TWO_CIPHERS)
    found = sidelock.cost(
        "two.c",
        only=["software"],
        setup="expand(ctx,key)",
        call="quick(ctx,in,out)",
        versus="slow(key,in,out)",
        customs=["quick=2x"],
        caches=["4k,2way,32"],
        options=sidelock.RunOptions(jobs=1),
    )
    values = by_name(found.figures)
    quick, slow = (values[f"software.{name}.byte.cycles"] for name in ("program", "versus"))
    assert quick * 8 == pytest.approx(values["profile.program.call.quick.cycles"])
    assert slow * 4 == pytest.approx(values["profile.versus.call.slow.cycles"])
    expected = values["software.program.setup.cycles"] / (slow - quick)
    assert values["break_even.cycles.program.versus"] == pytest.approx(expected)
    assert values["custom.program.speed_up"] == 2


def test_a_loop_at_a_functions_start_is_no_call_and_bytes_serve_both_ciphers(workdir):
    Path("spin.s").write_text(SPIN)
    found = sidelock.cost(
        "spin.s",
        only=["software"],
        call="spin(50); spin(50); twice()",
        versus="spin(10)",
        call_bytes=4,
        customs=["spin=7"],
        caches=["4k,2way,32"],
        options=sidelock.RunOptions(jobs=1),
    )
    values = by_name(found.figures)
    spin, twice = (values[f"profile.program.call.{name}.cycles"] for name in ("spin", "twice"))
    assert values["custom.program.speed_up"] == pytest.approx((spin + twice) / (4 * 7 + twice))
    assert values["software.versus.byte.instructions"] == (2 * 10 + 1) / 4


def test_a_program_without_main_needs_a_call(workdir):
    Path("two.c").write_text(TWO_CIPHERS)
    with pytest.raises(sidelock.InputError, match=r"two\.c: has no main.*`call`"):
        sidelock.cost("two.c", only=["processor"])


def test_a_malformed_trace_exits_2_with_its_line(workdir):
    Path("bad.din").write_text("2 400\n0 40g\n")
    status, found = sidelock_json("cost", "bad.din", "--cache", "1k,4way,32")
    assert (status, found["error"]["file"], found["error"]["place"]) == (2, "bad.din", "line 2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"caches": ["3k,2way,32"]}, "`caches`: .*power of two"),
        ({"only": ["proccessor"]}, "Did you mean processor"),
        ({"only": ["bus"], "suites": ["rsa,aes128-cbc,md5"]}, "leaves out .*`suites`"),
        ({"only": ["bus"], "pcap": "a.pcap"}, "leaves out .*`pcap`"),
        ({"pcap": ""}, "`pcap`: names no file"),
        ({"only": ["trace"]}, "needs `power_trace`"),
        ({"suites": ["rsa,aes-128-cbc,md5"]}, "Did you mean aes128-cbc"),
        ({"bandwidths": [-1.0]}, "`bandwidths`: should be greater"),
        ({"call": "main()"}, "no program"),
        ({"customs": ["f=0x"]}, "`customs`"),
        ({"customs": ["f=2x", "f=40"]}, "`customs`: gives 'f' 2 estimates"),
        ({"power_trace": "t.npy", "shunt": 1}, "needs `supply` and `sample_rate`"),
    ],
)
def test_bad_options_are_refused_before_any_work(workdir, arguments, message):
    with pytest.raises(sidelock.InputError, match=message):
        sidelock.cost(**arguments)
    assert not list(workdir.iterdir())


def test_without_yosys_no_area_is_made_up(workdir, monkeypatch):
    monkeypatch.setattr(yosys, "_programs", yosys._programs.__wrapped__)
    monkeypatch.setattr(yosys, "_search_path", lambda: str(workdir))
    yosys.yosys_version.cache_clear()
    with pytest.raises(sidelock.InputError, match=r"rtl extra.*`only` processor,bus"):
        sidelock.cost()


def test_without_the_emulator_the_latencies_stand(workdir, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "unicorn" else find(n))
    for part in ("ipsec", "software"):
        with pytest.raises(sidelock.InputError, match="audit extra"):
            sidelock.cost(only=["processor", part])
    found = sidelock.cost(caches=["1k,4way,32"])
    assert found.parts == ["processor"]
    assert (found.exit_code, by_name(found.figures)["latency.pmac"]) == (0, 13)
    assert "sidelock[audit" in found.notes[0]


def test_out_of_time_is_undecided(workdir):
    options = sidelock.RunOptions(timeout=1e-6)
    found = sidelock.cost(only=["bus", "reencryption"], options=options)
    assert (found.exit_code, found.parts, found.figures) == (3, [], [])
