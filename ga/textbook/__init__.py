"""The textbook algorithms, their worked examples, and the schema theorem."""
