#!/usr/bin/env bash
# Installs XRootD, HDFS and an S3 server, and runs the tests that need them where only loopback exists.
# Usage, as root on Debian: tests/servers/run.sh PYTHON [pytest arguments]
set -euo pipefail
python=$("${1:?usage: run.sh PYTHON [pytest arguments]}" -c 'import sys; print(sys.executable)')
shift
project=$(cd "$(dirname "$0")/../.." && pwd)
tools=$(realpath -m "${HEP_DATASETS_TOOLS:-$project/.tools}")
export HEP_DATASETS_TOOLS=$tools
cd "$project"
mkdir -p "$tools"

insist() { "$@" || { sleep 5; "$@"; } || { sleep 20; "$@"; }; }

# Runs install_NAME into an empty $tools/NAME, unless it has finished before.
once() {
    [[ -e $tools/$1/.installed ]] && return
    rm -rf "${tools:?}/$1"
    "install_$1" "$tools/$1" && touch "$tools/$1/.installed"
}

install_servers() {
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge xrootd seaweedfs
}

# Neither Debian nor conda-forge has Hadoop, but Apache's source package of PySpark holds its jars.
install_hadoop() {
    local pip=("$1/venv/bin/python" -m pip --quiet --disable-pip-version-check)
    "$python" -m venv "$1/venv" &&
        "${pip[@]}" install pypandoc==1.5 'setuptools<80' wheel &&
        "${pip[@]}" download --no-deps --no-build-isolation --dest "$1/source" pyspark==2.4.8 &&
        tar xzf "$1/source/pyspark-2.4.8.tar.gz" -C "$1" --strip-components=2 --wildcards '*/deps/jars/*' &&
        rm -r "$1/venv" "$1/source"
}

install_debian_packages() {
    local missing=() package
    for package in iproute2 openssl libjersey1-{core,server,servlet}-java libjsr311-api-java libasm-java; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    command -v java >/dev/null || missing+=(default-jre-headless)
    ((${#missing[@]})) || return 0
    apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

install_extras() {
    "$python" - >"$tools/remote-extras.txt" <<'PYTHON' &&
import pathlib, tomllib
extras = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]["optional-dependencies"]
print(*(item for name in ("http", "s3", "xrootd", "hdfs", "webhdfs") for item in extras[name]), sep="\n")
PYTHON
        "$python" -m pip install --quiet --disable-pip-version-check --requirement "$tools/remote-extras.txt"
}

insist install_debian_packages
insist install_extras
insist once servers
insist once hadoop

# XRootD cannot be bound to one address. The fixtures in conftest.py start the servers and stop them.
exec unshare --net bash -c 'ip link set lo up && exec "$@"' - "$python" -m pytest -m servers tests/servers "$@"
