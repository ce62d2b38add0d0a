#!/usr/bin/env bash
# tools/install_cpu_torch.sh PYTHON
#
# On Linux, PyPI's torch brings 4 GB of CUDA libraries. Where no GPU could use them, install the CPU build first.
# If its index does not answer, this installs nothing and succeeds. A torch that is already there stays.
# TORCH_INDEX names a mirror of the index, or, if empty, asks for PyPI's build.
set -euo pipefail

python=${1:?Give the Python to install into}
index=${TORCH_INDEX-https://download.pytorch.org/whl/cpu}
if [ -z "$index" ] || [ "$(uname)" != Linux ] || nvidia-smi -L >/dev/null 2>&1; then
    exit 0
fi
# Their requirements come from PyPI, with everything else.
"$python" -m pip install --no-deps --retries 0 --timeout 5 --index-url "$index" torch torchvision ||
    echo "PyTorch's CPU build is out of reach. Going on with the larger one from PyPI."
