"""Prepares a server for headgate: checks it, plans its cores and memory, and applies the plan."""
