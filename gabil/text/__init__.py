"""Rule text: print models in an editable form, and parse that form."""
