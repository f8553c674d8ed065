"""The array of 32-bit words that the hooks share with Python."""

LEFT, PC, AFTER, DEPTH, PUSHED, AREA, SITES, STAMP, STAGE, IS_FULL = range(10)
SP_ID, LINK_ID, RETURN_BYTES, COUNT, AREA_COUNT, READERS, WRITERS, IDS = range(10, 18)
SCRATCH, HEADER = 62, 64
SITE_BITS = 17  # a writer is a site's number, under the stamp of the stage that it wrote in
MAX_SITES, MAX_DEPTH = 1 << SITE_BITS, 1 << 16
# A site's columns. Site 0 stands for none.
KEY, KEY_HIGH, DIGEST, DIGEST_HIGH, BYTES, AT, ADDRESS, CALLER, REGISTERS = range(9)
WIDTH = REGISTERS + 32
CALL_SITE, RESUME, TOP, PATH, FRAME = range(5)
START, STOP, PLACE, IS_PUBLIC, AREA_WIDTH = range(5)
UNWRITABLE = 0xFFFFFFFF
STACK = HEADER
SLOTS = STACK + FRAME * MAX_DEPTH
TABLE = SLOTS + 2 * MAX_SITES
AREAS = TABLE + WIDTH * MAX_SITES
