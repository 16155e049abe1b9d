"""What Kerbside's containers run: ``python3 -m onhost.runtime COMMAND``.

It is mounted into the image, so any image that holds Kerbside will do. Unlike the rest of
``onhost`` it may import what Kerbside installs.
"""
