# Sourced by the other scripts, which set $root. `setup [OPTION...]` brings .venv in line with uv.lock.

fail() {
    echo "$1" >&2
    exit 1
}

find_python() {
    for python in python3 python3.13 python3.12 python3.11 python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "Thinkaloud needs Python 3.11 or newer, and none is on PATH."
}

install_uv() {
    find_python
    local_pip='PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1'
    echo "Installing uv into $root/.uv" >&2
    rm -rf "$root/.uv"
    if "$python" -m pip --version >/dev/null 2>&1; then
        # --target leaves the system's packages alone, so PEP 668 allows it, and it needs no ensurepip.
        env $local_pip "$python" -m pip install --quiet --target "$root/.uv" uv >&2
    elif "$python" -m venv "$root/.uv" >/dev/null 2>&1; then
        env $local_pip "$root/.uv/bin/python" -m pip install --quiet uv >&2
    else
        fail "This Python has no pip. Install it (Debian, Ubuntu: sudo apt install python3-pip) and try again."
    fi
}

setup() {
    uv=uv
    if ! uv --version >/dev/null 2>&1; then
        uv=$root/.uv/bin/uv
        "$uv" --version >/dev/null 2>&1 || install_uv
    fi
    [ -d "$root/.venv" ] || echo "Installing the dependencies into $root/.venv" >&2
    # --inexact keeps what an operator has added for their own tools.
    UV_PROJECT_ENVIRONMENT=$root/.venv "$uv" sync --project "$root" --frozen --inexact --quiet "$@"
}
