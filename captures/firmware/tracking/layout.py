"""The memory that Python shares with the compiled interpreter, and the steps that it knows.

Everything is in 64-bit words, but for the file: the bytes of p-code's registers, temporaries and
constants. Each of those has a shadow, SHADOW bytes further on, in which a 1 marks a tainted bit.
"""

from typing import NamedTuple

FILE_BYTES = 16 << 20
SHADOW = FILE_BYTES + 2048  # half a page more, so that a value and its shadow share no cache set


class Step(NamedTuple):
    """Operands are places in the file, of 8 bytes at most. `size` is that of `a`."""

    code: int
    out: int = 0
    out_size: int = 0
    a: int = 0
    size: int = 0
    b: int = 0
    b_size: int = 0
    extra: int = 0


STEP_WORDS = len(Step._fields)

COPY, SEXT, XOR, AND, OR, ADD, SUB, MULT, LEFT, RIGHT, SRIGHT = range(11)
EQUAL, UNEQUAL, LESS, AT_MOST, SLESS, SAT_MOST, CARRY, SCARRY, SBORROW = range(11, 20)
"""An AND, OR or MULT has an `extra` of 1 if an operand may be a mask that selects the other."""
MIX = 20
"""Taints the bits `extra` of the output if either operand has any taint. It gives no value."""
FETCH, LOAD, PEEK, STORE, CHECK, JUMP, GUARD, FLAG, CALL, CHOOSE = range(21, 31)
"""FETCH: the value of Unicorn's register `extra`.
LOAD: the shadow of the memory at `a` + `extra`. PEEK: its value too. STORE: `b`'s shadow, to there.
CHECK: a leak of the kind `extra`, if `a` is tainted.
JUMP: skip `extra` steps unless `a` is 0. If `a` is tainted and `b` is 1, that guards the rest.
GUARD: taints the bits `extra` of the output, if the instruction is guarded.
FLAG: the value of bit number `extra` of `a`. Like FETCH, it leaves the shadow alone.
CALL: the instruction calls a function.
CHOOSE: copies `a`, the condition of a selection. `b` is tainted if either way touches a secret.
"""

ADDRESS, BRANCH, OPERAND, CONDITION, UNTRACKED = range(5)
"""The kinds of site. All are leaks but UNTRACKED, where the tracker could not follow."""

# An instruction: these words, and then its steps.
LENGTH, STEPS, SKIPPABLE, INDIRECT = range(4)
"""SKIPPABLE: the next instruction is in an IT block. INDIRECT: it computes where it goes."""
WAYS, CHOICES, FIRST, SECOND, STORED, STORED_AT = range(4, 10)
"""WAYS and CHOICES: the bits below, of a branch and of a selection.
FIRST and SECOND: the operands of its first comparison, when they were last public and unequal.
STORED: the STAGE of each time that it stored a secret, which it last did at STORED_AT."""
LOADED_FROM, STRIDE, HELD, INDEX_BITS, PLACES = range(10, 15)
"""STRIDE: the greatest divisor of the distances between the public values that it has loaded.
HELD: on so many more visits, Python is asked to send the run elsewhere.
INDEX_BITS: the taint of its load's address in PROBING, before public numbers were added to it.
PLACES: a set of bits, one for each public value that it has loaded, by its address."""
PLACE_WORDS = 8
INSTRUCTION_WORDS = PLACES + PLACE_WORDS
FELL_THROUGH, JUMPED, BOTH_WAYS = 1, 2, 3
NEAR_SECRET, ON_INPUT, BY_MASK = 4, 8, 16
"""A selection also has the ways of a branch. A mask falls through when it shuts a secret out."""

# The header.
ENGINE, READ_REGISTER, READ_MEMORY, STOP, ASK, SP_ID, FP_ID = range(7)
FILE, CODE, SITES, FRAMES, REGIONS, REGION_COUNT, WATCHES, WATCH_COUNT = range(7, 15)
REMAINING, IS_STOPPED, PC, LAST, DEPTH, SECRET_LOADS, MODE, STAGE, TARGETS = range(15, 24)
PICKS, PICK_COUNT, SUM, ADDEND = range(24, 28)
"""In PROBING, SUM is the last sum's taint, and ADDEND is what that was before it had carries."""
BLOCK_BYTES, BLOCK, WINDOW, HEADER_WORDS = 28, 29, 33, 38
"""A public block of up to 32 bytes, and room to compare memory with it."""

USUAL, IDLE, PROBING, CONTRARY = range(4)
"""The modes. IDLE only counts instructions. In PROBING the public inputs are what is tainted, and
each selection that depends on them is marked ON_INPUT. In CONTRARY, if one of those is NEAR_SECRET
and has only gone one way, the taint goes the other way."""

LIFT, NEW_SITE, NEW_TARGET, HOLD = range(4)
"""What the interpreter may ask of Python. An answer of 0 stops the run."""
DIVERTED, GOES_ON = 1, 2
"""The answers to HOLD."""

CODE_SLOTS = 1 << 20
"""A hash table of pairs: an address plus one, and where its instruction is."""

SITE_SLOTS = 1 << 17
"""A hash table of pairs: a key, and where its site's record is. TARGETS has as many slots."""
HITS, TRAIL, LEAST, MOST, TAINTED_BITS, LAST_HIT, RESIDUES = range(7)
MODULUS = 509  # a prime, so that neither a table's place nor its stride changes the count
SITE_WORDS = RESIDUES + 8
"""TRAIL is a hash of all that the site showed in this stage, and LEAST and MOST are its bounds.
LAST_HIT is REMAINING at the time, so that an instruction with two operands counts once.
RESIDUES has a bit for each thing that it showed, modulo MODULUS."""

MAX_FRAMES = 1 << 12
CALL_PC, RESUME, TOP, FRAME_POINTER, FRAME_WORDS = range(5)

START, END, SHADOWS, REGION_WORDS = range(4)
"""Writable memory. A watch starts in the same way, and goes on with these."""
COUNTERS, WATCH_WORDS = range(2, 4)
"""A store adds 1 to the counter of each of its bytes. One that reaches 0 makes the byte public."""
PICK_PC, PICK_STRIDE, PICK_BITS, PICK_WORDS = range(2, 6)
"""A pick starts in the same way too. tracker.py's `Pick` says what it is."""
