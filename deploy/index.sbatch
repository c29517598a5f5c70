#!/bin/sh
# Indexes a volume, with one shard for each task of the array:
#
#   sbatch --array=0-15 deploy/index.sbatch /data/dumps /data/index
#
# The tasks need dumpscope on their PATH. A task that is requeued goes on where it stopped.
#
#SBATCH --job-name=dumpscope-index
#SBATCH --array=0-7
#SBATCH --cpus-per-task=8
#SBATCH --mem=4G
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=dumpscope-index-%A_%a.log

usage="usage: sbatch index.sbatch DUMPS INDEX_DIR"
exec dumpscope index "${1:?$usage}" --index-dir "${2:?$usage}" --shard auto
