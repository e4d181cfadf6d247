#!/usr/bin/env bash
# Train the 133 scenarios by hand, one for each array index. With pcmpi's environment active:
#
#   id=$(sbatch --export=ALL --parsable jobs/train_array.sbatch)
#   sbatch --export=ALL --dependency=afterany:"$id" jobs/finish.sbatch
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

# Submitted from an interactive job, this one would inherit that job's memory and binding.
unset SLURM_MEM_PER_NODE SLURM_MEM_PER_GPU "${!SLURM_CPU_BIND@}" "${!SLURM_MEM_BIND@}"

# PCMPI_MPI names srun's plugin: pmi2 for MPICH, pmix for Open MPI.
# Ranks that are killed, or whose MPI fails to start, get a second chance.
for _ in 1 2; do
    srun --mpi="${PCMPI_MPI:-pmi2}" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        --export=ALL --kill-on-bad-exit=1 --wait=0 \
        pcmpi train "${1:-full}" --output "${2:-runs/full}" --index "$SLURM_ARRAY_TASK_ID" "${@:3}" &&
        exit
done
exit 1
