"""What Kerbside's containers run, around an unpatched Kerbside.

It is mounted into the image with ``common``, so any image that holds Kerbside will do, and it may
import what Kerbside installs. There it runs as ``python3 -m kayobe_kerbside.runtime COMMAND``.
"""
