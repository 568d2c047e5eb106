"""GABIL's bit-string encoding of rules, and its genetic operators."""
