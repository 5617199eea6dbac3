"""The compiled group level. Voxels are the last axis, so that loops over them vectorise."""
