---
# Native consoles only: the lab has no SPICE proxy for browsers.
nova_spice_html5: false
