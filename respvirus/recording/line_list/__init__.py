"""The line list: a row for each infection, illness, case and person. docs/line-list.md has the columns."""
