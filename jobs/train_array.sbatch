#!/usr/bin/env bash
# Train the 133 scenarios by hand, one for each array index. With pcmpi's environment active:
#
#   id=$(sbatch --parsable jobs/train_array.sbatch)
#   sbatch --dependency=afterany:"$id" jobs/finish.sbatch
#
# Both take STUDY and DIR as arguments (by default full and runs/full), then any --set options.
# --ntasks must be the study's pbt.workers, and --cpus-per-task its pbt.rl_workers.
#SBATCH --job-name=pcmpi-train
#SBATCH --array=0-132
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=60
#SBATCH --signal=USR2@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# PCMPI_MPI names srun's plugin: pmi2 for MPICH, pmix for Open MPI.
srun --mpi="${PCMPI_MPI:-pmi2}" --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
    pcmpi train "${1:-full}" --output "${2:-runs/full}" --index "$SLURM_ARRAY_TASK_ID" "${@:3}"
