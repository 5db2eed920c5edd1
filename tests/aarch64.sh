#!/usr/bin/env bash
# Runs examples/edge.py on aarch64 LiteRT under qemu-user, and compares its embedding with this machine's.
# Needs Debian 12 with qemu-user, and facedi's train extra. It changes nothing outside a temporary folder.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/lists/partial" "$work/cache/archives/partial"
touch "$work/status"
apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$work/lists"
     -o Dir::State::Status="$work/status" -o Dir::Cache="$work/cache" -o APT::Sandbox::User="$(whoami)")
apt-get "${apt[@]}" update
apt-get "${apt[@]}" install --yes --download-only --no-install-recommends python3.11 libstdc++6
for package in "$work"/cache/archives/*.deb; do dpkg -x "$package" "$work/root"; done
python -m pip install --quiet --no-warn-conflicts --target "$work/site" --only-binary :all: --python-version 3.11 \
    --platform manylinux_2_27_aarch64 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 ai-edge-litert numpy

# qemu shows the guest this machine's /proc/cpuinfo, on which LiteRT's processor detection crashes.
mkdir -p "$work/root/proc"
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n' "$core"
    printf 'CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done > "$work/root/proc/cpuinfo"

intrinsics=$(python -c "
import sys, numpy
from benchmarks.inputs import kinect_frame
frame = kinect_frame()
numpy.save(sys.argv[1], frame.depth.round())
print(*frame.camera.intrinsics)" "$work/depth.npy")
example=(examples/edge.py facedi_tf/bundles/pretrained/model.tflite "$work/depth.npy" $intrinsics)
here=$(python "${example[@]}")
there=$(PYTHONPATH="$work/site" qemu-aarch64 -cpu cortex-a72 -L "$work/root" "$work/root/usr/bin/python3.11" "${example[@]}")
python -c "import numpy; cosine = numpy.dot($here, $there); print('cosine', cosine); assert cosine >= 0.999"
