"""Keeping a project in order between refits: its status, its repair, and releases by hand."""
