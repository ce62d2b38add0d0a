#!/usr/bin/env bash
# Install into a new environment outside the checkout, and use the product there as a stranger would.
#
#   tools/check_install.sh                    both routes: wheel on python3.11, then git on python3.13
#   tools/check_install.sh wheel|git PYTHON   one route
#
# wheel: the working tree, built into an sdist and from that a wheel, beside transformers.
# git:   the last commit, by URL, without decord as on Arm.
# Both run with no display and with libGL unloadable. Each takes 7 GB, which a failure leaves for inspection.
set -euo pipefail

if [ $# -eq 0 ]; then
    "$0" wheel python3.11
    exec "$0" git python3.13
fi
route=$1 python=${2:?Give a Python, such as python3.11}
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

step "Installing by $route on $("$python" --version)"
"$python" -m venv environment
export PATH=$work/environment/bin:$PATH
unset PYTHONPATH DISPLAY WAYLAND_DISPLAY
case $route in
wheel)
    mkdir source
    git -C "$repository" ls-files -z --cached --others --exclude-standard |
        tar -C "$repository" --null -T - -c | tar -C source -x
    add build
    python -m build --outdir dist source >build.log
    rm -r source
    add dist/*.whl transformers
    ;;
git)
    add --no-deps mmaction2==1.2.0
    add "git+file://$repository"
    python -m pip uninstall --quiet --yes decord
    ;;
*) echo "The routes are wheel and git." >&2 && exit 2 ;;
esac

step "Without libGL, the message names the remedy, and the remedy works"
mkdir libraries
touch libraries/{libGL.so.1,libglib-2.0.so.0,libxcb.so.1} # found first, and too short to load
export LD_LIBRARY_PATH=$work/libraries
refuses opencv-contrib-python-headless ocp demo
refuses opencv-contrib-python-headless ocp trajectories clip.avi
add --force-reinstall --no-deps opencv-contrib-python-headless

step "ocp demo"
ocp demo
videos=work_dirs/demo/videos

step "Without the model hub, the message names the option for local weights"
refuses --weights env HF_HUB_OFFLINE=1 HF_HOME="$work/no-models" ocp train $videos/test --out offline

step "ocp train"
mkdir clips
for class in slide-drop-spin spin-drop-slide; do cp -r $videos/test/$class clips; done
ocp train clips --out model --cfg-options data.step=16 data.motion.gaussians=8 data.motion.channels=64
test -s model/model.pth

step "mim train, on a config from the package"
configs=$(python -c "from ocp_mmaction.workflows.configs import CONFIGS; print(CONFIGS)")
[[ $configs == "$work"/environment/* ]]
mim train mmaction2 "$configs/ocp_demo.py" --cfg-options train_cfg.max_epochs=5 >mim.log
test -s work_dirs/ocp_demo/epoch_5.pth

if [ ${#unhelpful[@]} -gt 0 ]; then
    printf 'This did not name its remedy: %s\n' "${unhelpful[@]}" >&2
    exit 1
fi
step "The $route route works"
