"""Gathers each job's checks into the verdict. They pass only on what was seen."""
