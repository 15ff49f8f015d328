#!/bin/sh
# Makes a folder that installs edgereid on a robot with no network: copy it, and run its install.sh.
#   wheels.sh FOLDER aarch64|x86_64 PYTHON_VERSION [EXTRA,EXTRA]
set -eu

here=$(cd "$(dirname "$0")" && pwd)
[ $# -ge 3 ] || { sed -n '3s/^# */usage: /p' "$0" >&2 && exit 2; }
out=$1 machine=$2 version=$3 extras=${4:+[$4]}

mkdir -p "$out"
rm -f "$out"/edgereid-*.whl
python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$out" "$here/.."
set -- "$out"/edgereid-*.whl
project=$1$extras

set -- --quiet --disable-pip-version-check --dest "$out" --only-binary :all: --python-version "$version"
for glibc in 2014 $(seq -f _2_%g 17 35); do # 2.35 is that of Ubuntu 22.04 and JetPack 6
    set -- "$@" --platform "manylinux${glibc}_$machine"
done
# pip reads conditions such as "python_version < 3.11" for this machine, not for the robot.
python3 -m pip download "$@" "$project" tomli typing-extensions async-timeout
case $version in
    3.10 | 3.11 | 3.12) python3 -m pip download "$@" "$project" 'numpy<2' ;; # beside a vendor's builds
esac
cp "$here/install.sh" "$here/missing.py" "$here/edgereid.service" "$out"
