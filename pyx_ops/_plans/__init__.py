"""Everything that follows from shapes and options: checks, result shapes, tables and windows."""
