"""Which covariates act on which voxels. docs/voxelwise.md states the method."""
