"""Sets the limits on input. docs/reference/inputs.md states them for users."""

LONGEST_LINE = 1 << 20
LARGEST_BODY = 32 << 20  # also once decompressed
LARGEST_DOCUMENT = 64 << 20  # of JSON that holds many rows
LARGEST_WORKBOOK = 512 << 20  # once unpacked
UNDATED_LIVE, UNDATED_IN_A_REPLAY = 8 << 20, 256 << 20  # rows that wait for the order of dates
DEEPEST_NESTING = 128
MOST_COLUMNS = 20_000
LONGEST_ID = 512
MOST_AUDITED = 100_000  # cases of one model, in one audit
LARGEST_WEIGHT = 1e15
LINES_ABOVE_HEADER = 50
LINES_IN_A_CSV_ROW = 200
LARGEST_RESPONSE = 4 << 20  # of a model server, in a KServe event
ROWS_IN_A_RESPONSE = 100_000

BLOCK_BYTES = 4 << 20  # read at a time
BLOCK_LINES = 100_000  # decoded at a time
