#!/usr/bin/env bash
# Install into a new environment outside the checkout, and use the product there as a stranger would.
#
#   tools/check_install.sh                    two routes: wheel, then git, on the Python of .python-version
#   tools/check_install.sh ROUTE PYTHON       one route
#
# wheel:    the working tree, built into an sdist and from that a wheel.
# git:      the last commit, by URL, without decord as on Arm.
# existing: the wheel, in a layer over PYTHON's own working mmaction2 environment, which is only read.
# All run with no display, the first two with libGL unloadable. A failure leaves up to 7 GB for inspection.
set -euo pipefail

if [ $# -eq 0 ]; then
    python=python$(cat "$(dirname "$0")/../.python-version")
    "$0" wheel "$python"
    exec "$0" git "$python"
fi
route=$1 python=${2:?Give a Python, such as python3.14}
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap '[ $? -eq 0 ] && rm -rf "$work" || echo "Failed. The environment is in $work" >&2' EXIT
cd "$work"

unhelpful=()
step() { printf '\n== %s\n' "$*"; }
add() { python -m pip install --quiet --no-compile --no-cache-dir "$@"; }
refuses() { # refuses WORDS COMMAND...: the command fails, and its message holds the words
    local words=$1
    shift
    if "$@" >message 2>&1 || ! grep -e "$words" message; then
        tail message
        unhelpful+=("$*")
    fi
}

build_wheel() {
    mkdir source
    git -C "$repository" ls-files -z --cached --others --exclude-standard |
        tar -C "$repository" --null -T - -c | tar -C source -x
    python -m pip install --quiet --no-compile --target builder build
    PYTHONPATH=builder python -m build --outdir dist source >build.log
    rm -r source builder
}
site_of() { "$1" -c "import sysconfig; print(sysconfig.get_path('purelib'))"; }

check_without_libgl() {
    step "Without libGL, the message names the remedy, and the remedy works"
    mkdir libraries
    touch libraries/{libGL.so.1,libglib-2.0.so.0,libxcb.so.1} # found first, and too short to load
    export LD_LIBRARY_PATH=$work/libraries
    refuses opencv-contrib-python-headless ocp demo
    refuses opencv-contrib-python-headless ocp trajectories clip.avi
    add --force-reinstall --no-deps opencv-contrib-python-headless
}

add_to_host() {
    local delicate='(torch|torchvision|numpy|scipy|scikit.learn|mmcv[a-z_-]*|mmengine|mmaction2|opencv[a-z_-]*)'
    python -c "import mmaction.models"
    if python -c "import sys; sys.exit(sys.version_info >= (3, 11))"; then
        step "On Python 3.10, even a plain install would keep the libraries that mmaction2 stands on"
        python -m pip install --dry-run dist/*.whl | grep '^Would install' | tee plain
        if grep -iE " $delicate-[0-9]" plain; then exit 1; fi
        grep -qE ' transformers-4\.5[0-5]\.' plain
    fi

    step "The documented install only adds packages, and mmaction2 still imports by itself"
    python -m pip list --format freeze >keep.txt
    add -c keep.txt dist/*.whl "transformers<4.56"
    python -m pip list --format freeze >after.txt
    if grep -vxFf after.txt keep.txt || grep -vxFf keep.txt after.txt | grep -iE "^$delicate=="; then exit 1; fi
    python -c "import mmaction.models"
}

step "Installing by the $route route on $("$python" --version)"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE DISPLAY WAYLAND_DISPLAY
host=$(site_of "$python")
"$python" -m venv environment
export PATH=$work/environment/bin:$PATH
export TORCH_HOME=$work/torch # so that these libraries export the network themselves
case $route in
wheel)
    build_wheel
    "$repository/tools/install_cpu_torch.sh" python
    add dist/*.whl
    step "Without mmaction2, the message names the remedy, and the remedy works"
    refuses 'ocp_mmaction\[mmaction2\]' ocp demo
    add "ocp_mmaction[mmaction2]"
    check_without_libgl
    ;;
git)
    "$repository/tools/install_cpu_torch.sh" python
    add --no-deps mmaction2==1.2.0
    add "ocp_mmaction[mmaction2] @ git+file://$repository"
    python -m pip uninstall --quiet --yes decord
    check_without_libgl
    ;;
existing)
    build_wheel
    python -m pip uninstall --quiet --yes setuptools # the layer's own would hide the environment's
    echo "import site; site.addsitedir('$host')" >"$(site_of python)/host.pth"
    add_to_host
    ;;
*) echo "The routes are wheel, git and existing." >&2 && exit 2 ;;
esac

step "ocp demo"
ocp demo
videos=work_dirs/demo/videos

step "Without the model hub, the message names the option for local weights"
refuses --weights env HF_HUB_OFFLINE=1 HF_HOME="$work/no-models" ocp train $videos/test --out offline

step "ocp train with the default network, and ocp predict"
mkdir clips
for class in slide-drop-spin spin-drop-slide; do cp -r $videos/test/$class clips; done
ocp train clips --out model --cfg-options data.step=16 data.motion.gaussians=8
ocp predict model/model.pth clips/slide-drop-spin

step "mim train, on a config from the package"
configs=$(python -c "from ocp_mmaction.workflows.configs import CONFIGS; print(CONFIGS)")
[[ $configs == "$work"/environment/* ]]
python -m mim train mmaction2 "$configs/ocp_demo.py" --cfg-options train_cfg.max_epochs=5 >mim.log
test -s work_dirs/ocp_demo/epoch_5.pth

step "mmaction2's confusion matrix, of that checkpoint"
python "$repository/tools/confusion_matrix.py" "$configs/ocp_demo.py" work_dirs/ocp_demo/epoch_5.pth \
    --show-path confusion.png >confusion.log
test -s confusion.png

if [ ${#unhelpful[@]} -gt 0 ]; then
    printf 'This did not name its remedy: %s\n' "${unhelpful[@]}" >&2
    exit 1
fi
step "The $route route works"
