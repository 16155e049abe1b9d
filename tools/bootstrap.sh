# Sourced by the other tools: makes build/venv, which holds Kayobe, this package and the linters.
# shellcheck shell=bash
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/build/venv
# Without compiled bytecode every Ansible task is several times slower.
unset PYTHONDONTWRITEBYTECODE
export UV_NATIVE_TLS=1
# pyenv's shims refuse to run a version that isn't selected, so uv gets the real folders.
for bin in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin; do PATH=$PATH:$bin; done
export PATH=$venv/bin:$root/build/uv/bin:$PATH

if ! cmp -s "$root/pyproject.toml" "$venv/pyproject.toml"; then
    echo "Installing Kayobe and the development tools in build/venv" >&2
    python3 -m venv "$root/build/uv"
    "$root/build/uv/bin/pip" install --quiet uv
    uv venv --quiet --allow-existing --python 3.12 "$venv"
    (cd "$root" && uv pip install --quiet --python "$venv" --group dev --editable .)
    cp "$root/pyproject.toml" "$venv/pyproject.toml"
fi

harness() {
    PYTHONPATH=$root/tools exec "$venv/bin/python" -m "harness.$1" "${@:2}"
}
