"""The disclosure limit that every stored number and every table obeys."""

# No output describes fewer patients than this, directly or by subtraction.
MIN_GROUP_SIZE = 5
