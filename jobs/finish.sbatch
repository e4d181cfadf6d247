#!/usr/bin/env bash
# After train_array.sbatch, and with the same arguments: train whatever is missing, the generalists
# among it, then validate, tune, test and report. If time runs out, submit it again.
#SBATCH --job-name=pcmpi-finish
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=240
set -euo pipefail

pcmpi run "${1:-full}" --output "${2:-runs/full}" "${@:3}"
