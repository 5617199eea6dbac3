"""Joint selection of regions and SNPs. docs/joint-model.md states the model."""
