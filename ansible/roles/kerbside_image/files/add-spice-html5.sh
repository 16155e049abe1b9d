#!/bin/sh
# Unpacks Debian's spice-html5, from SPICE_HTML5_URL or else from the base image's repositories.
set -eu
version=0.3.0-2
sha256=38b0d9f3c7e0efe0dc6297cef6ed77f0f50f502d9a5c2941b6c0020f969368de

cd "$(mktemp -d)"
trap 'rm -rf "$PWD" /var/lib/apt/lists/*' EXIT
if [ "${SPICE_HTML5_URL-}" ]; then
    python3 -c 'import os, urllib.request as r; r.urlretrieve(os.environ["SPICE_HTML5_URL"], "a.deb")'
else
    timeout 120 apt-get update
    apt-get download "spice-html5=$version"
    mv ./*.deb a.deb
fi
echo "$sha256  a.deb" | sha256sum --check
dpkg-deb --extract a.deb unpacked
cp -r unpacked/usr/share/spice-html5 /usr/share
cp unpacked/usr/share/doc/spice-html5/copyright /usr/share/spice-html5
