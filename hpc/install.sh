#!/usr/bin/env bash
# Install pcmpi against a cluster's own MPI. Run it on a login node, with that MPI's module loaded:
#
#   module load Python OpenMPI
#   hpc/install.sh "$HOME/pcmpi-env"
#
# Jobs then need no network. "pcmpi doctor" copies the loaded modules into your site profile.
set -euo pipefail

target=${1:?"usage: hpc/install.sh ENVIRONMENT_FOLDER"}
checkout=$(cd "$(dirname "$0")/.." && pwd)
if ! command -v mpicc >/dev/null; then
    echo "install.sh: there is no mpicc; load your cluster's MPI module first" >&2
    exit 1
fi

"${PYTHON:-python3}" -m venv "$target"
# Built from source, mpi4py is tied to the loaded MPI. Its wheel would take the first that it finds.
"$target/bin/pip" install --no-cache-dir --no-binary mpi4py --constraint "$checkout/constraints.txt" mpi4py
"$target/bin/pip" install --constraint "$checkout/constraints.txt" "${checkout}[study]"

echo "Installed. Write a site profile with: $target/bin/pcmpi doctor --site my-site.toml"
