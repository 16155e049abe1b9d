#!/bin/sh
# Runs in a container of the site's nova-libvirt, and gives it a QEMU with SPICE. Beside it are the
# source's repository, and any mirrors, keys, CAs and proxies of the site's. None stays in the image.
set -eu
cd "$(dirname "$0")"
. ./environment
export LC_ALL=C.UTF-8

scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cat /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/certs/ca-certificates.crt ca.pem \
    >"$scratch/ca.pem" 2>/dev/null || true

need() {
    command -v "$1" >/dev/null || { echo "This image has no $1, which $SOURCE is for" >&2 && exit 1; }
}

from_rpms() {
    need dnf
    repositories=$PWD/source,/etc/yum.repos.d
    [ -d mirrors ] && repositories=$PWD/source,$PWD/mirrors
    set -- --assumeyes --setopt="reposdir=$repositories" --setopt="cachedir=$scratch" \
        --setopt="sslcacert=$scratch/ca.pem" --setopt='*.gpgcheck=1' \
        --setopt=skip_if_unavailable=True --setopt=install_weak_deps=False
    # Only distro-sync takes a package that is older than the image's, as the source's BIOS may be.
    installed=$(set -f && rpm --query --all --queryformat='%{NAME} ' $PACKAGES)
    dnf "$@" distro-sync ${installed:?This image has no QEMU}
    dnf "$@" install qemu-kvm-ui-spice
}

from_debs() {
    need apt-get
    mkdir "$scratch/partial"
    set -- --yes --quiet -o "Dir::State::Lists=$scratch" -o "Dir::Cache::Archives=$scratch" \
        -o "Acquire::https::CaInfo=$scratch/ca.pem" -o APT::Sandbox::User=root \
        -o Acquire::AllowInsecureRepositories=false -o APT::Get::AllowUnauthenticated=false
    [ -d mirrors ] && set -- "$@" -o Dir::Etc::SourceList=none -o "Dir::Etc::SourceParts=$PWD/mirrors"
    apt-get "$@" update || true # A source that QEMU doesn't come from may be dead.
    DEBIAN_FRONTEND=noninteractive \
        apt-get "$@" install --reinstall --no-install-recommends qemu-system-modules-spice
}

if [ "$SOURCE" = distribution ]; then from_debs; else from_rpms; fi
