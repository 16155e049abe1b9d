"""Which instances are ready for a SPICE console, by the displays that validation saw."""
